"""A map as affine layers and ReLU alone.

Start with `relu.py`; `relu_layers.py` has the construction.
"""
