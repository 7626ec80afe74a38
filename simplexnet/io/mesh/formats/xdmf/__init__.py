"""XDMF and its heavy data. Start with `reader.py`."""
