"""Torch networks made from complexes and maps, and their export. Start with `compile.py` and `network.py`."""
