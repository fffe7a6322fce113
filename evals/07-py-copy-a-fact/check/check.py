from pathlib import Path

assert Path("codename.txt").read_text().strip() == "pelican"
assert "version = 4.2" in Path("release.ini").read_text()
