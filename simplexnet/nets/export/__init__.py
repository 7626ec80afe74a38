"""Write a network as a file that runs without simplexnet, and read such a file.

Start with `export.py`. This file imports nothing, so that `runtime` loads without torch.
"""
