import subprocess
import sys

for flags, times in [([], 1), (["--times", "3"], 3)]:
    printed = subprocess.check_output([sys.executable, "greet.py", "Ines", *flags], text=True)
    assert printed == "Good morning, Ines\n" * times
print("end of check")
