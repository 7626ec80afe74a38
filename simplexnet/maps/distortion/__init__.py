"""Find the map of least distortion under constraints: pose, morph, flatten, register, and drive from a cage.

Start with `solver.py`, which minimises the terms of `energy.py`. `deform.py` is its simplest use.
"""
