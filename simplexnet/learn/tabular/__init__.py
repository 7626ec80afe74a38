"""The scikit-learn estimators for tables.

Start with `estimators.py`.
"""
