"""Approximate functions and formulas, and evaluate the result. Fresh points check every error."""

import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import simplexnet as sn
from benchmarks.bench_maps import POINTS, fastest_peers, interfaces
from benchmarks.common import Row, command, seconds
from benchmarks.workloads import mesh, queries
from simplexnet.maps.formula.parser import Formula

FOLD = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"
SPIKE = "exp(-1e8*((x-0.3137)**2 + (y-0.7219)**2))"
GROWTH = {"small": 0.01, "usual": 1, "large": 10}  # of the cells


def cube(dim):
    return sn.box([0] * dim, [1] * dim)


def twist(K, angle):
    """A turn about the y axis that grows by `angle` from the bottom of the mesh to its top."""
    (x, y, z), height = (K.points.min(axis=0) + K.points.max(axis=0)) / 2, np.ptp(K.points[:, 1])
    a = f"({angle / height}*(y - {y}))"
    return f"cos{a}*(x - {x}) - sin{a}*(z - {z}), y, sin{a}*(x - {x}) + cos{a}*(z - {z})"


def cases(size):
    """(name, formula, K, eps). The margins were set on kinks and roots, and the loop was tuned on the first three."""
    growth, bunny, horse = GROWTH[size], mesh("bunny.mesh"), mesh("horse_ref.obj")
    diagonal = np.linalg.norm(np.ptp(bunny.points, axis=0))
    yield "fold", FOLD, cube(2), 1e-4 / growth
    yield "spike", SPIKE, cube(2), 1e-3 / growth
    yield "bunny, twisted by a radian", twist(bunny, 1), bunny, 1e-4 * diagonal / growth ** (2 / 3)
    yield "horse, twisted by three", twist(horse, 3), horse, 1e-5 / growth
    yield "helix", "cos(40*x), sin(40*x), x", cube(1), 1e-8 / growth**2
    yield "crease and cone", "abs(x - y^2) + sqrt((x - 0.7)^2 + (y - 0.2)^2)", cube(2), 1e-4 / growth
    yield "4D wave", "sin(x + 2*y)*cos(z - w)", cube(4), 2e-2 / growth**0.5


def approximation(name, g, check, K, eps, **options):
    results = {}
    time = seconds(lambda: results.update(f=sn.approximate(g, K, eps, progress=lambda line: None, **options)), 2)
    f = results["f"]
    x, _ = queries(f.domain, f.values, 1_000_000)
    found = np.linalg.norm(f(x) - check(x), axis=1).max()
    assert found - 1e-13 <= f.error.value <= eps, name
    cells = len(f.domain.cells)
    note = f"{cells:,} cells, {time / cells * 1e9:.0f} ns each; the error is {f.error.value / found:.2f}x that found"
    return Row(f"{name} to {eps:.2g}, {f.error.kind}", time, note=note)


def sizes():
    """What stretched cells and higher degrees save."""
    bunny = mesh("bunny.mesh")
    for name, text, K, eps, options in [
        ("fold, not stretched", FOLD, cube(2), 1e-4, {"stretch": False}),
        ("fold, degree 2", FOLD, cube(2), 1e-6, {"degree": 2}),
        ("fold, degree 3", FOLD, cube(2), 1e-6, {"degree": 3}),
        ("curved layer", "tanh(40*(x - 0.5 - 0.1*sin(6*y)))", cube(2), 1e-3, {}),
        ("sin(6*x) in 3D", "sin(6*x)", cube(3), 3e-3, {}),
        ("layer in 3D", "tanh(50*(x - 0.4))", cube(3), 1e-2, {}),
        (
            "bunny, half a turn, degree 3",
            twist(bunny, np.pi),
            bunny,
            1e-4 * np.linalg.norm(np.ptp(bunny.points, axis=0)),
            {"degree": 3},
        ),
    ]:
        yield approximation(name, text, Formula(text, K.ambient_dim), K, eps, **options)


def run(size):
    for name, text, K, eps in cases(size):
        formula = Formula(text, K.ambient_dim)
        yield approximation(name, text, formula, K, eps)
        if text != SPIKE:
            yield approximation(name, formula.__call__, formula, K, eps)

    if size == "usual":
        yield from sizes()

    eps, fold = 1e-4 / GROWTH[size], Formula(FOLD, 2)
    f = sn.approximate(FOLD, cube(2), eps)
    x, _ = queries(f.domain, f.values, POINTS)
    (theirs, peer), _ = fastest_peers(f.domain, f.values, x)
    with tempfile.TemporaryDirectory() as folder:
        for interface, evaluate in interfaces(f, Path(folder)).items():
            ours = seconds(partial(evaluate, x), 20, 0.7)
            yield Row(f"evaluate the fold, {interface}", ours / POINTS * 1e9, "ns", peer, theirs / POINTS * 1e9)
        for suffix in (".npz", ".onnx"):
            options = ["--map", FOLD, "--box", "0:1,0:1", "--eps", eps, "-o", Path(folder, "fold" + suffix)]
            yield Row(f"fold, command line to {suffix}", seconds(partial(command, "approximate", *options), 2))

    if size == "large":
        yield approximation("fold", fold.__call__, fold, cube(2), 1e-6)
        yield Row("peak memory of this process", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, "GB")
