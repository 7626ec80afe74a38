"""Find the cells that contain a point, lie closest to it or meet another cell.

Start with `locator.py`. Its nested grids answer for points in the cells, and its tree of boxes for all others.
"""
