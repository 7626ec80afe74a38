"""Cut space into convex regions with one answer each, so that a graph finds a cell in a fixed number of steps.

Start with `partition.py`. `tree_kernels.py` grows the tree of each bin, and `leaf_kernels.py` says when it is done.
"""
