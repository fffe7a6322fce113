from pathlib import Path

assert not Path("draft.md").exists()
assert Path("chapter-1.md").read_text() == "# The lighthouse\n\nThe keeper counted 212 steps each night.\n"
