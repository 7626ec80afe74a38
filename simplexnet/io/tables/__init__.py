"""Read and write tables as people save them.

Start with `tables.py`. `layout.py` finds the table in its text, and `cells.py` says what a column's text means.
"""
