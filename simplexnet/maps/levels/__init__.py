"""Exact answers about a piecewise-linear map: where it has a value, and which values it has over a box.

Start with `sets.py` or `ranges.py`. `cut.py` cuts simplices where a linear function changes its sign.
"""
