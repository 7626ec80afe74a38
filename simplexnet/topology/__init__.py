"""Complexes, their faces and their homology."""
