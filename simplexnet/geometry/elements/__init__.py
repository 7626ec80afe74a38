"""The finite elements that files store: their nodes, their shape functions, and their split into simplices.

Start with `table.py`, which has the nodes. `basis.py` derives the shape functions from it.
"""
