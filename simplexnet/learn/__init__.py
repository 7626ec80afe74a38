"""Estimators and the forecaster, on one training loop."""
