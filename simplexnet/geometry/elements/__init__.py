"""The finite elements that files store, and their split into simplices.

Start with `table.py`.
"""
