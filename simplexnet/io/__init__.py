"""Files, and conversions to and from other libraries. Start with `mesh/meshes.py` and `save.py`."""
