"""Mesh files: from the elements that a file stores to a complex, and back.

Start with `meshes.py`.
"""
