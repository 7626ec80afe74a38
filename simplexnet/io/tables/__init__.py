"""Read and write tables as people save them.

Start with `tables.py`.
"""
