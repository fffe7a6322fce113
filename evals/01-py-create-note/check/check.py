from pathlib import Path

assert Path("NOTICE.txt").read_text().splitlines() == ["Closed for stocktaking"]
print("end of check")
