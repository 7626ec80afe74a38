"""Fit a map on a coarse cage to pairs of points, or to a finer map.

Start with `fit.py`.
"""
