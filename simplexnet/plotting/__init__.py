"""Pictures of complexes, maps, networks and forecasts. Start with `plot.py`.

A mesh is cut into `pieces`, and a map is `sampled` on them. That gives a `scene`, which `meshes` or `page` draws.
"""
