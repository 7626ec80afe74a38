"""The finite elements that files store, and their split into simplices.

Start with `split.py`.
"""
