"""Torch networks made from complexes and maps, and their export."""
