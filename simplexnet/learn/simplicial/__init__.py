"""A classifier that is a map on a triangulation of feature space, with an exact boundary and certified radii.

Start with `classifier.py`. `scores.py` fits the map, and `margins.py` measures distances to its boundary.
"""
