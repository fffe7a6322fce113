# Code that exits with status 0 when it is imported skips the assertions, so the check must also print its last line.
set -o pipefail
node "$CHECK_DIR/check.mjs" | grep "end of check$"
