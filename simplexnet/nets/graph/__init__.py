"""The tensor operators from which the networks' graphs are written.

Start with `operators.py`. A graph holds its batch on the last axis, so that every operator runs along it: runtimes
are slow along a short axis. `ragged.py` has the operators whose sizes depend on the data.
"""
