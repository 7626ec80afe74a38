"""Gmsh's versions 2 and 4. Start with `reader.py`."""
