import subprocess
import sys

assert subprocess.check_output([sys.executable, "squares.py"], text=True).split() == ["1", "4", "9", "16", "25"]
