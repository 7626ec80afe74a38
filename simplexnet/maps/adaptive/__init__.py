"""Refine a mesh until its interpolant of a function is within a stated error.

Start with `refinement.py`, the loop. `estimator.py` says what it asks of an error estimator.
`race.py` runs the loop beside `stretch.py`, which makes cells long where the function is straight.
"""
