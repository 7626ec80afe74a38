"""Make a complex from points, an outline, a surface, a mask or a few numbers.

Start with `triangulate.py`; `shapes.py` has the box, the sphere and their kin.
"""
