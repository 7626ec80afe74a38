"""glTF 2: scenes, skins and animations. Start with `scene.py`."""
