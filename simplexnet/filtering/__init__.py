"""Dependence measures and the TMFG."""
