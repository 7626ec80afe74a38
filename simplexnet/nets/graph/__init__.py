"""The tensor operators from which the exported graphs are written.

Start with `tracing.py`.
"""
