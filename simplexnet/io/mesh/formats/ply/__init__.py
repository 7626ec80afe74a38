"""PLY. Start with `mesh.py`, which gives meaning to the tables of `elements.py`."""
