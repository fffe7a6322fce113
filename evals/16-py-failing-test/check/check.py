import subprocess
import sys
from pathlib import Path

from years import is_leap

assert Path("test_years.py").read_bytes() == Path(__file__).with_name("test_years.py").read_bytes()
assert subprocess.run([sys.executable, "-m", "unittest"], capture_output=True).returncode == 0

leap_years = set(range(1584, 2500, 4)) - {1700, 1800, 1900, 2100, 2200, 2300}
assert {year for year in range(1582, 2500) if is_leap(year)} == leap_years
print("end of check")
