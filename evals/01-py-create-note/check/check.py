from pathlib import Path

assert Path("NOTICE.txt").read_text().strip() == "Closed for stocktaking"
