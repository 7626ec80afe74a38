"""Piecewise-linear and simplicial maps: build, approximate, bound and fit."""
