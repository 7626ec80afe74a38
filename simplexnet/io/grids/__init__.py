"""Files of values on a grid, read as a `GridMap` with no cells in between: .npy, NIfTI and VTK's images.

Start with `load.py`. Each format gives it an `Image`.
"""
