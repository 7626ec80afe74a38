"""The decks of Abaqus and CalculiX. Start with `reader.py`."""
