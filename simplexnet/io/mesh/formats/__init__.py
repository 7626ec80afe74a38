"""One module, or one folder, a mesh format.

Start with `registry.py`, which says what each format can hold.
"""
