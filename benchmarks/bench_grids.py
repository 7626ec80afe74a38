"""Tables on grids: evaluation beside SciPy's RegularGridInterpolator and VTK's probe, and the size of a file."""

import tempfile
from pathlib import Path

import numpy as np
import pyvista
from scipy.interpolate import RegularGridInterpolator

import simplexnet as sn
from benchmarks.common import Row, seconds
from simplexnet.nets.export.runtime import onnx_function

POINTS = 200_000
SIDES = {"small": (9, 33), "usual": (33, 100), "large": (71, 215)}  # nodes along an axis


def uneven(count, rng):
    return np.r_[0, np.sort(rng.random(count - 2)), 1]


def speed_rows(side, outputs, even, multilinear, path):
    rng = np.random.default_rng(0)
    axes = [np.linspace(0, 1, side) if even else uneven(side, rng) for _ in range(3)]
    values, x = rng.random((side,) * 3 + (outputs,) * (outputs > 1)), rng.random((POINTS, 3))
    f, peer = sn.grid_map(axes, values, multilinear=multilinear), RegularGridInterpolator(axes, values)
    sn.export(f, path)
    theirs, expected = seconds(lambda: peer(x), 3) / POINTS * 1e9, peer(x).reshape(POINTS, -1) if multilinear else f(x)
    what = f"{side}³ x {outputs}, {'even' if even else 'uneven'}, {'multilinear' if multilinear else 'simplices'}"
    for name, run, target in ("f(x)", f, 10), (".onnx", onnx_function(path), 2):
        assert np.abs(run(x) - expected).max() < 1e-9
        ours = seconds(lambda run=run: run(x), 10, 1) / POINTS * 1e9
        yield Row(f"{what}: {name}", ours, "ns", "SciPy", theirs, f"target {target}x")


def size_rows(path):
    rng = np.random.default_rng(0)
    for shape, kind in ((33, 33, 33, 3), "f4"), ((33, 33, 33, 3), "f8"), ((6,) * 5, "f4"), ((128, 128, 64), "i2"):
        values = rng.uniform(-999, 999, shape).astype(kind)
        sn.export(sn.grid_map([uneven(count, rng) for count in shape if count > 3], values), path)
        note = f"table {values.nbytes / 1e3:.0f} kB; target {1.1 * values.nbytes / 1e3 + 50:.0f} kB"
        yield Row(f".onnx of {shape} {values.dtype}, uneven", path.stat().st_size / 1e3, "kB", note=note)


def image_rows(side, path):
    rng, image = np.random.default_rng(0), pyvista.ImageData(dimensions=(side,) * 3)
    image["u"], x = rng.random((image.n_points, 3), np.float32), rng.random((POINTS, 3)) * (side - 1)
    image.save(path, compression=None)
    f, cloud = sn.load_grid(path), pyvista.PointSet(x)
    assert np.abs(f(x) - cloud.sample(image)["u"]).max() < 1e-6
    ours, theirs = (seconds(work, 3) / POINTS * 1e9 for work in (lambda: f(x), lambda: cloud.sample(image)))
    yield Row(f"a .vti of {side}³ x 3: f(x)", ours, "ns", "PyVista's sample", theirs)
    ours, theirs = (seconds(lambda read=read: read(path), 3) for read in (sn.load_grid, pyvista.read))
    yield Row("the same: load_grid", ours, note=f"VTK's reader, which it calls, takes {theirs:.3g} s")


def run(size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "f.onnx"
        for side in SIDES[size]:
            for outputs, even, multilinear in (1, 1, 0), (3, 1, 0), (1, 0, 0), (3, 0, 0), (3, 1, 1):
                yield from speed_rows(side, outputs, even, multilinear, path)
        yield from size_rows(path)
        yield from image_rows(SIDES[size][1], path.with_suffix(".vti"))
