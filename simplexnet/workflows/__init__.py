"""Whole jobs from file to file, one a module. The commands only parse arguments and call these.

Start with `warp.py` or `evaluate.py`.
"""
