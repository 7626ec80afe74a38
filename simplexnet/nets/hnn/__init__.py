"""The second paper's Homological Neural Network, with one neuron a simplex.

Start with `hnn.py`. This file imports nothing, so that `architectures` loads without torch.
"""
