"""Complexes, their faces and their homology. Start with `complex.py` and `faces.py`."""
