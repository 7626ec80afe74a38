"""The forecaster of many series at once.

Start with `forecaster.py`.
"""
