"""The whole path on a generated sample: deform a mesh, compile it, export it and run the file."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.files import PathLike
from simplexnet.geometry.meshing.shapes import box
from simplexnet.maps.deformation import deformation
from simplexnet.nets.export.export import export
from simplexnet.nets.export.runtime import onnx_function

POINTS = 100_000


def demo(path: PathLike) -> dict[str, Any]:
    """Export a twisted bar to the .onnx file `path`, and measure its error and speed."""
    rest = box([-0.5, -0.5, 0], [0.5, 0.5, 4], (10, 10, 40))
    x, y, z = rest.points.T
    twisted = rest.with_points(np.column_stack([x * np.cos(z) - y * np.sin(z), x * np.sin(z) + y * np.cos(z), z]))
    f = deformation(rest, twisted)
    export(f, path)

    # Points made from known cells and weights have right answers that owe nothing to the search.
    rng = np.random.default_rng(0)
    cells, weights = rest.cells[rng.integers(len(rest.cells), size=POINTS)], rng.dirichlet(np.ones(4), POINTS)
    points, truth = (np.einsum("ni,nid->nd", weights, pose.points[cells]) for pose in (rest, twisted))

    def measure(name: str, function: Callable[[Floats], Floats]) -> dict[str, Any]:
        error = np.linalg.norm(function(points) - truth, axis=1).max()
        start = time.perf_counter()
        function(points)
        return {
            "run by": name,
            "largest error": error,
            "ns a point": round((time.perf_counter() - start) / POINTS * 1e9),
        }

    results = [measure("onnxruntime", onnx_function(path)), measure("simplexnet", f)]
    return {"sample": f"a twisted bar of {len(rest.cells):,} tetrahedra", "points": POINTS, "results": results}
