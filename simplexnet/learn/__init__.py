"""Models that learn from data: the estimators for tables and the forecaster, on one training loop.

Start with `tabular/estimators.py` or `forecast/forecaster.py`.
"""
