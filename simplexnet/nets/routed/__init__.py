"""The default form: find each point's cell, and evaluate only its neurons.

Start with `routed.py`. Its graph takes the `steps` to a cell, gets the weights there from `simplices`, and leaves
points off the mesh to `closest`. In eager mode on the CPU it calls the kernels instead, through `native`.
A `grid` needs no steps, and has a graph of its own.
"""
