"""The default form: find each point's cell, and evaluate only its neurons.

Start with `routed.py`.
"""
