"""The command line: argument parsing and printing. Start with `main.py`."""
