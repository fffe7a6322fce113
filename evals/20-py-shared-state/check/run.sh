# Code that exits with status 0 when it is imported skips the assertions, so the check must also print its last line.
set -o pipefail
PYTHONPATH=. python3 "$CHECK_DIR/check.py" | grep "end of check$"
