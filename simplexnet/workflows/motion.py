"""A map as something that moves a file's vertices, and counts those outside it."""

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError, OutsideError
from simplexnet.io.mesh.assemble import weld_points
from simplexnet.maps.base import Chain, Map
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import boundary_facets


class Motion:
    """Moves points in space, and remembers how they lay.

    Attributes
    ----------
    distances
        (n,) how far outside the map each vertex that was moved lay; zero inside.
    last
        The vertices that were last moved, and where they went.
    welded
        Whether the points are those of a format that `load` welds, as it did the map's own rest mesh.
    """

    def __init__(self, f: Map, changes: dict[str, object], lossy: bool) -> None:
        self.links = [link.replace(**changes) if changes else link for link in Chain([f]).maps]
        self._lenient = Chain(link.replace(outside="nan") if link.outside == "raise" else link for link in self.links)
        self.lossy = lossy
        self.welded = False
        self.distances = np.zeros(0)
        self.last = np.zeros((0, 3)), np.zeros((0, 3))
        self.inputs, self.outputs = f.n_inputs, f.n_outputs
        if f.has_time:
            raise InputError("a map of time moves a mesh at one time only; take `f.at_time(t)`, or choose one step")
        if self.inputs > 3 or not min(self.inputs, 2) <= self.outputs <= 3:
            raise InputError(
                f"this map takes {self.inputs} coordinates and gives {self.outputs}, so it does not move a mesh; "
                "`simplexnet eval` gives its values"
            )

    def moved(self, points: Floats, allow_nan: bool = False) -> Floats:
        """(n, 3) where (n, 3) points go. The map's own rest mesh goes by vertex index."""
        if points[:, self.inputs :].any():
            raise InputError(f"the map takes {self.inputs} coordinates, and these points do not lie in its plane")
        x = points[:, : self.inputs]
        weld: Ints | slice = slice(None)
        if self.welded:
            vertex, kept = weld_points(points)
            if self.links[0].is_own_rest(x[kept]):
                x, weld = x[kept], vertex
        distances = np.zeros(len(x))
        for link in self.links:
            x = link.at_vertices() if link.is_own_rest(x) else self._through(link, x, allow_nan, distances)
        self.distances = np.append(self.distances, distances[weld])
        self.last = points, in_space(x)[weld]
        return self.last[1]

    def followed(self, points: Floats) -> Floats:
        """(n, 3) where points go that are no vertices, such as pivots: NaN outside the map, which is not counted."""
        moved = in_space(self._lenient(points[:, : self.inputs]))
        return np.where(points[:, self.inputs :].any(axis=1, keepdims=True), np.nan, moved)

    def jacobians(self, points: Floats) -> Floats:
        """(n, m, D) the derivative at (n, 3) points; NaN at a rest vertex that lies in no cell."""
        return self._lenient.jacobian(points[:, : self.inputs])

    def _through(self, link: Map, x: Floats, allow_nan: bool, farthest: Floats) -> Floats:
        values = link.replace(outside="nan")(x)
        outside = np.isnan(values).all(axis=1) & np.isfinite(x).all(axis=1)
        if outside.any():
            distances = link.distance(x[outside])
            farthest[outside] = np.maximum(farthest[outside], distances)
            if link.outside == "raise" or (link.outside == "nan" and not allow_nan):
                raise OutsideError(
                    f"{outside.sum():,} of {len(x):,} points lie outside the map, by up to {distances.max():.3g}; the "
                    f"first is vertex {outside.argmax()}, counted from 0, and the tolerance is {link.tolerance:.3g}. "
                    f"{_advice(link.domain)}"
                )
            values[outside] = link(x[outside])
        return values


def _advice(domain: Complex) -> str:
    if 0 < domain.dim == domain.ambient_dim - 1 and not len(boundary_facets(domain)[0]):
        return (
            "The map moves only its closed surface. To move what is inside that, make the map with `simplexnet cage`. "
            "For points that lie close to the surface, use --outside extend, or raise --tolerance."
        )
    return "Use --outside extend or --outside nearest, or raise --tolerance."
