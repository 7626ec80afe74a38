"""Maps on a grid, which need no cells and no index. Start with `grid.py`."""
