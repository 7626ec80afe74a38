"""The simplicial approximation theorem as an algorithm: subdivide until the star condition holds.

Start with `approximation.py`.
"""
