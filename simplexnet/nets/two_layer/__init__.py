"""The first paper's network, with two hidden layers.

Start with `two_layer.py`.
"""
