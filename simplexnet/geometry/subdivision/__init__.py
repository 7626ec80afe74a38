"""Cut cells into smaller ones, and carry their data over.

Start with `subdivide.py`, which cuts every cell. `refine.py` bisects only the marked ones.
"""
