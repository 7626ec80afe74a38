"""VTK's formats, and those that it reads for us. Start with `cells.py`, which they share."""
