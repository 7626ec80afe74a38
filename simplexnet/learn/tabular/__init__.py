"""The scikit-learn estimators for tables.

Start with `estimators.py`. `recipes.py` has the presets, and `members.py` trains their networks.
"""
