"""Evaluate a map through each interface, beside the fastest peer. Every answer of ours is checked."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import simplexnet as sn
from benchmarks.common import Row, seconds
from benchmarks.peers import peers_for
from benchmarks.workloads import MESHES, queries, smooth_values
from simplexnet.nets.export.runtime import onnx_function

POINTS = 200_000


def fastest_peers(K, values, x):
    """The best (seconds, peer) for the points, and for an index plus a million points at that rate."""
    evaluations, totals = [], []
    for name, build in peers_for(K).items():
        build(sn.Complex(K.cells[:2], K.points), values)(x[:2])  # Loads or compiles the peer's code.
        start = time.perf_counter()
        evaluate = build(K, values)
        built = time.perf_counter() - start
        some = x if seconds(lambda run=evaluate: run(x[:2000]), 1) < 0.02 else x[: len(x) // 10]
        each = seconds(lambda run=evaluate, some=some: run(some), 3, 1) / len(some)
        evaluations.append((each * len(x), name))
        totals.append((built + each * 1e6, name))
    return min(evaluations), min(totals)


def interfaces(f, folder):
    net = sn.compile(f)
    sn.export(net, folder / "net.onnx")
    sn.export(net, folder / "net.pt")
    script = torch.jit.load(folder / "net.pt")
    return {
        "f(x)": f,
        "torch": lambda x: net(torch.from_numpy(x)).numpy(),
        ".onnx": onnx_function(folder / "net.onnx"),
        ".pt": lambda x: script(torch.from_numpy(x)).numpy(),
    }


def run(size):
    for name, make in MESHES[size].items():
        K = make()
        values = smooth_values(K)
        million, truth = queries(K, values, 1_000_000)
        x, truth = million[:POINTS], truth[:POINTS]
        (theirs, peer), (total, builder) = fastest_peers(K, values, x)
        f = sn.PLMap(K, values)
        with tempfile.TemporaryDirectory() as folder:
            for interface, evaluate in interfaces(f, Path(folder)).items():
                error = np.abs(evaluate(x) - truth).max()
                assert error < 1e-9, (name, interface, error)
                ours = seconds(lambda run=evaluate, x=x: run(x), 20, 0.7)
                yield Row(
                    f"{name}: {interface}", ours / POINTS * 1e9, "ns", peer, theirs / POINTS * 1e9, f"error {error:.0e}"
                )
        yield from index_rows(name, f, million, builder, total)


def index_rows(name, f, x, peer, theirs):
    K, locator = f.domain, f.locator
    ours = seconds(lambda: sn.PLMap(sn.Complex.trusted(K.cells, K.points), f.values)(x), 5, 1)
    yield Row(f"{name}: index and a million points", ours, "s", peer, theirs)
    yield Row(f"{name}: one point a call", seconds(lambda: [f(point) for point in x[:1000]]) * 1e3, "us")
    arrays = [
        part for whole in (locator.charts, locator.grid, locator.tree) for part in whole if hasattr(part, "nbytes")
    ]
    yield Row(f"{name}: index, with its tree", sum(array.nbytes for array in arrays) / len(K.cells), "B a cell")
