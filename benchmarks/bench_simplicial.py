"""Simplicial approximation against the paper's procedure, homology maps, and the two-layer network."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import simplexnet as sn
from benchmarks.common import Row, seconds
from simplexnet.nets.export.runtime import onnx_function

SQUARE, CUBE, SPHERE = sn.box([0, 0], [1, 1]), sn.box([0] * 3, [1] * 3), sn.sphere(1)
WAVE = "x + 0.1*sin(pi*x)*sin(5*y), y^2"
FOLD = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"
RADIAL = "x/sqrt(x^2+y^2+z^2), y/sqrt(x^2+y^2+z^2), z/sqrt(x^2+y^2+z^2)"
ROUND = {"target": SPHERE, "domain_homeomorphism": RADIAL, "target_homeomorphism": RADIAL}

# For each map: an eps that the paper's procedure can reach, and the usual one for the local procedure.
MAPS = {
    "a wave of the square": (partial(sn.approximate, WAVE, SQUARE, target=SQUARE), 0.5, 0.01),
    "a squeeze of the square": (partial(sn.approximate, "x*(1 + y)/2, sin(y)", SQUARE, target=SQUARE), 0.5, 0.01),
    "the fold": (partial(sn.approximate, FOLD, SQUARE, target=SQUARE, target_homeomorphism=FOLD), 0.8, 0.02),
    "the antipodal map": (partial(sn.approximate, "-x, -y, -z", SPHERE, **ROUND), 1.0, 0.05),
    "a wave of the cube": (partial(sn.approximate, WAVE + ", z", CUBE, target=CUBE), 1.8, 0.15),
}
GROWTH = {"small": 0.1, "usual": 1, "large": 10}  # of the number of cells


def cells(f):
    return len(f.domain.cells) + len(f.codomain.cells)


def against_the_paper(size):
    for name, (approximate, eps, _) in MAPS.items():
        limit = int(2_000_000 * GROWTH[size])
        try:
            paper = approximate(eps, method="barycentric", max_cells=limit)
            theirs, note = cells(paper), f"t1 = {paper.notes['t1']}, t2 = {paper.notes['t2']}"
        except sn.ToleranceError:
            theirs, note = limit, "the paper's procedure needs more than this"
        yield Row(f"{name} to {eps:g}", cells(approximate(eps)), "cells", "barycentric", theirs, note)


def local(size):
    for name, (approximate, _, usual) in MAPS.items():
        eps = usual / GROWTH[size] ** (1 / approximate.args[1].dim)
        f = approximate(eps)
        note = f"{len(f.domain.cells):,} cells into {len(f.codomain.cells):,}"
        yield Row(f"{name} to {eps:.2g}", seconds(partial(approximate, eps), repeats=1), note=note)
        if f.domain.dim < f.domain.ambient_dim:
            yield Row("its degree", seconds(f.degree))
            yield Row("its map on homology in dimension 2", seconds(partial(f.homology_map, 2)))


def two_layer(size):
    f = sn.approximate(WAVE, SQUARE, 0.05 / GROWTH[size] ** 0.5, target=SQUARE)
    net, x = sn.compile(f, "two-layer"), torch.from_numpy(np.random.default_rng(0).random((2000, 2)))
    weight, bias = net.weight1, net.bias1
    dense = seconds(lambda: [torch.addmm(bias, part, weight.T).sum() for part in x.split(100)]) / len(x) * 1e9
    with tempfile.TemporaryDirectory() as folder:
        sn.export(net, path := Path(folder, "net.onnx"))
        runs = {"torch": partial(net, x), "ONNX Runtime": partial(onnx_function(path), x.numpy())}
        for name, work in runs.items():
            what = f"two-layer network of {len(f.domain.cells):,} cells, {name}"
            yield Row(what, seconds(work) / len(x) * 1e9, "ns", note=f"{dense:.0f} ns for its first layer alone")


def run(size):
    yield from against_the_paper(size)
    yield from local(size)
    yield from two_layer(size)
