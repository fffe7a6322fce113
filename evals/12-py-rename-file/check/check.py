import os
from pathlib import Path

DRAFT = b"# The lighthouse\n\nThe keeper counted 212 steps each night.\n"

assert not os.path.lexists("draft.md")
assert not Path("chapter-1.md").is_symlink()
assert [str(path) for path in Path().rglob("*") if path.is_file() and path.read_bytes() == DRAFT] == ["chapter-1.md"]
print("end of check")
