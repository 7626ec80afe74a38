"""The kinds of map, and the ways to make one. Start with `base.py`, which all share, and then `plmap.py`."""
