from pathlib import Path

assert Path("codename.txt").read_text().strip() == "pelican"
assert Path("release.ini").read_bytes() == b"[release]\nversion = 4.2\ncodename = pelican\nchannel = stable\n"
print("end of check")
