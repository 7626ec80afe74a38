"""Find the map of least distortion under constraints.

Start with `solver.py`, which minimises the terms of `energy.py`. `shaping` and `fitting` use it.
"""
