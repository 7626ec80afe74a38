"""Solve large positive definite systems on a mesh. Start with `solver.py`."""
