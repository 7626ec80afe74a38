"""From a table to a sparse graph of its columns: dependence measures, the TMFG and its clique tree.

Start with `tmfg.py`.
"""
