"""Locate points in a complex; triangulate, subdivide and refine."""
