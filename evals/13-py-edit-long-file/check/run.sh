PYTHONPATH=. python3 "$CHECK_DIR/check.py"
