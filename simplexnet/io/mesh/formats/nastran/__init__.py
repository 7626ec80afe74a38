"""Nastran's bulk data. Start with `reader.py`, which builds a mesh from `cards.py`."""
