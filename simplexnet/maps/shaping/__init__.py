"""Find a map between shapes: pose, morph, flatten, register, and drive from a cage.

Each sets up a problem for the solver of `distortion`. Start with `deform.py`, the simplest.
"""
