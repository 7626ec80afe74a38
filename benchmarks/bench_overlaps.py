"""Conflicts, inverses, compression and the ReLU form: the work that intersects simplices."""

import tempfile
from pathlib import Path

import numpy as np
import shapely
import torch

import simplexnet as sn
from benchmarks.common import DATA, Row, seconds
from simplexnet.maps.conflicts import conflicts
from simplexnet.nets.export.runtime import onnx_function

CELLS = {"small": 2_000, "usual": 200_000, "large": 2_000_000}
# Meshes, and how many times each is split.
RELU = {"small": {"woody.obj": 0}, "usual": {"alligator.obj": 0, "bunny.mesh": 0}, "large": {"alligator.obj": 2}}


def bent(K):
    size = np.ptp(K.points, axis=0).max()
    return sn.PLMap(K, K.points + 0.05 * size * np.sin(3 * K.points[:, ::-1] / size))


def fresh(f):
    """The same map with no index built."""
    return sn.PLMap(f.domain.with_points(f.domain.points), f.values)


def centres(K, count):
    return K.points[K.cells[np.random.default_rng(0).integers(len(K.cells), size=count)]].mean(axis=1)


def overlaps(size):
    cells = CELLS[size]
    square = sn.box([0, 0], [1, 1], round((cells / 2) ** 0.5))
    meshes = {
        "square": square,
        "cube": sn.box([0] * 3, [1] * 3, round((cells / 6) ** (1 / 3))),
        "sphere": sn.sphere(round((cells / 48) ** 0.5)),
        "unwelded square": sn.Complex(np.arange(square.cells.size).reshape(-1, 3), square.points[square.cells.ravel()]),
    }
    if size == "usual":
        meshes |= {name: sn.load(DATA / "meshes" / name) for name in ("ge_bracket.vtu", "stanford-bunny.obj")}
    for name, K in meshes.items():
        f, what = bent(K), f"{name}, {len(K.cells):,} cells"
        ours = seconds(lambda f=f: conflicts(fresh(f)))
        if K is square:
            polygons = shapely.polygons(K.points[K.cells])
            theirs = seconds(lambda polygons=polygons: shapely.coverage_is_valid(polygons), repeats=1)
            yield Row(f"conflicts, {what}", ours, peer="shapely coverage_is_valid", theirs=theirs)
        else:
            yield Row(f"conflicts, {what}", ours)
        if name in ("square", "cube", "sphere"):
            yield Row(f"inverse, {what}", seconds(lambda f=f: fresh(f).inverse()))
            yield Row(f"stretches, {what}", seconds(lambda f=f: fresh(f).stretches()))
            yield compression(what, f, None, 2e-3)
        if name in ("square", "cube"):
            yield compression(what, f, sn.box([0] * K.dim, [1] * K.dim), 2e-3)
    if size == "usual":
        horse = sn.deformation(*(sn.load(DATA / "meshes" / name) for name in ("horse_ref.obj", "horse-01.obj")))
        yield compression("the horse", horse, None, 1e-2)


def compression(what, g, K, eps):
    made = []
    ours = seconds(lambda: made.append(sn.approximate(g, K, eps)), repeats=1)
    onto = "a cage" if K is None else "a box"
    return Row(f"compress onto {onto}, {what}", ours, note=f"{len(made[0].domain.cells):,} cells at {eps:g}")


def relu(name, splits, count=64):
    f = bent(sn.subdivide(sn.load(DATA / "meshes" / name), "edgewise", splits))
    name = f"{name}, {len(f.domain.cells):,} cells"
    net, x = sn.compile(f, "relu"), centres(f.domain, count)
    weights = sum(layer.weight.nnz for layer in net.affine)
    yield Row(f"compile relu, {name}", seconds(lambda: sn.compile(fresh(f), "relu")), note=f"{weights:,} weights")
    error = np.abs(net(torch.from_numpy(x)).numpy() - f(x)).max() / np.ptp(f.values)
    eager = seconds(lambda: net(torch.from_numpy(x)))
    yield Row(f"relu in torch, {name}", 1e6 * eager / count, "µs a point", note=f"error {error:.0e}")
    with tempfile.TemporaryDirectory() as folder:
        sn.export(net, Path(folder, "net.onnx"))
        evaluate = onnx_function(Path(folder, "net.onnx"))
    exported = seconds(lambda: evaluate(x))
    yield Row(f"relu in ONNX Runtime, {name}", 1e6 * exported / count, "µs a point", note=net.operators.split(";")[0])


def run(size):
    yield from overlaps(size)
    for name, splits in RELU[size].items():
        yield from relu(name, splits)
