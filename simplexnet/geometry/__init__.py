"""Complexes with coordinates: where points are in them, and how they are made and cut.

`charts.py` turns a point into barycentric weights, and the folders build on it.
"""
