"""From a table to a sparse graph of its columns: dependence, the TMFG and the MFCF, and the precision matrix on them.

Start with `tmfg.py` and `mfcf.py`.
"""
