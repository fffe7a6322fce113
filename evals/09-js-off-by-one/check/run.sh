node "$CHECK_DIR/check.mjs"
