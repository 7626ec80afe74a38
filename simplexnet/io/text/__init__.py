"""Turn text into numbers and back, quickly.

Start with `scan.py` for reading and `numerals.py` for writing.
"""
