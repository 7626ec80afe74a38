"""Fields on a bent block of finite elements, beside VTK's probe; transfer to another mesh; and many time steps."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import torch

import simplexnet as sn
from benchmarks.common import Row, seconds
from benchmarks.peers import vtk_probe
from simplexnet.nets.export.runtime import onnx_function
from tests.maps.results import block

POINTS = 200_000
SIDES = {"hexahedron": 30, "wedge": 24, "hexahedron20": 20, "tetra10": 16}  # cubes, at the usual size
SCALES = {"small": 0.3, "usual": 1, "large": 10 ** (1 / 3)}


def inner_points(f, count):
    """Points spread evenly through the elements, and the field there."""
    mesh, rng = f.index.mesh, np.random.default_rng(0)
    cells, u = rng.integers(len(mesh.nodes), size=8 * count), rng.random((8 * count, 3)) - mesh.bases[0].centre
    inside = np.flatnonzero((u @ mesh.walls[0, :, :-1].T + mesh.walls[0, :, -1]).min(axis=1) > 0)[:count]
    weights, nodes = mesh.bases[0].values(u[inside]), mesh.nodes[cells[inside]]
    return (np.einsum("nw,nwm->nm", weights, table[nodes]) for table in (f.domain.points, f.values))


def probe_rows(kind, side):
    K = block(kind, side, shake=0)
    f = sn.field_map(K.with_data({"u": np.c_[K.point_data["u"], K.points[:, 0] ** 3]}), "u")
    x, truth = inner_points(f, POINTS)
    grid = sn.to_pyvista(f.domain)
    times = {name: seconds(lambda run=vtk_probe(grid, name, "u"): run(x), 3) for name in ("Static", "Tree")}  # noqa: B008
    peer, net = min(times, key=times.get), sn.compile(f)
    with tempfile.TemporaryDirectory() as folder:
        sn.export(net, path := Path(folder) / "f.onnx")
        ways = {"f(x)": f, "torch": lambda x: net(torch.from_numpy(x)).numpy(), ".onnx": onnx_function(path)}
    for name, evaluate in ways.items():
        error = np.abs(evaluate(x) - truth).max()
        assert error < 1e-9, (kind, name, error)
        ours, what = seconds(lambda run=evaluate: run(x), 10, 1), f"{len(f.index.nodes):,} {kind}: {name}"
        yield Row(what, ours / POINTS * 1e9, "ns", f"VTK {peer}", times[peer] / POINTS * 1e9, f"error {error:.0e}")


def transfer_rows(scale):
    target = sn.box([0.15] * 3, [0.85] * 3, round(99 * min(scale, 1.3)))
    cloud = sn.to_pyvista(target)
    for kind in ("tetra", "hexahedron", "tetra10"):
        K = block(kind, round(scale * SIDES.get(kind, 32)), shake=0)
        grid = sn.to_pyvista(K)
        ours = seconds(lambda K=K: sn.transfer(sn.field_map(K.with_points(K.points), "u"), target), 3)
        theirs = seconds(lambda grid=grid: cloud.sample(grid), 2)
        yield Row(f"transfer from {kind} to {target.n_vertices:,} nodes", ours, "s", "PyVista's sample", theirs)
    K, other = (sn.box([0] * 3, [1] * 3, round(scale * side)) for side in (32, 33))
    K = K.with_points(K.points + 0.2 * K.points * (1 - K.points) * np.sin(5 * np.roll(K.points, 1, axis=1)))
    f = sn.PLMap(K, np.exp(K.points.prod(axis=1)))
    kept = sn.transfer(f, other, conservative=True).cell_data["values"] @ other.measures / f.integral()[0]
    ours = seconds(lambda: sn.transfer(f, other, conservative=True), 1)
    yield Row(
        f"conservative, {len(K.cells):,} to {len(other.cells):,}", ours, note=f"integral off by {abs(kept - 1):.0e}"
    )


def time_rows(scale):
    K = sn.box([0] * 3, [1] * 3, round(32 * scale))
    steps, x = (
        sn.Series(range(100), lambda i: K.with_data({"u": i * K.points})),
        np.random.default_rng(0).random((POINTS, 4)),
    )
    tracemalloc.start()
    f = sn.field_map(steps, "u")
    f(x[:10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Row(
        f"100 steps of {len(K.cells):,} cells: peak memory",
        peak / 1e6,
        "MB",
        note=f"values {f.values.nbytes / 1e6:.0f} MB",
    )
    yield Row("the same: f(x)", seconds(lambda: f(x * [1, 1, 1, 99])) / POINTS * 1e9, "ns")


def run(size):
    for kind, side in SIDES.items():
        yield from probe_rows(kind, round(side * SCALES[size]))
    yield from transfer_rows(SCALES[size])
    yield from time_rows(SCALES[size])
