import subprocess
import sys

printed = subprocess.check_output([sys.executable, "squares.py"], text=True)
assert [line.strip() for line in printed.strip().splitlines()] == ["1", "4", "9", "16", "25"]
print("end of check")
