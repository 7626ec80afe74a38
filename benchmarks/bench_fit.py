"""Fitting point pairs, beside SciPy's thin-plate splines."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

import simplexnet as sn
from benchmarks.common import DATA, Row, command, seconds
from simplexnet.nets.export.runtime import onnx_function

POSES = {
    "cat": ("cat_reference.obj", "cat_000018.obj"),
    "horse": ("horse_ref.obj", "horse-01.obj"),
    "armadillo": ("armadillo-598-rest.vtk", "armadillo-598-init.vtk"),
}
PAIRS = {"small": 2_000, "usual": 1_000_000, "large": 10_000_000}
QUERIES = {"small": 2_000, "usual": 200_000, "large": 2_000_000}
PEER_QUERIES = 5_000


def run(size):
    for name in {"small": ["cat"], "usual": POSES, "large": ["horse"]}[size]:
        yield from _poses(name, QUERIES[size])
    for noise, eps in ((0.0, None), (0.01, None), (0.0, 1e-3)):
        # A process of its own, so that its peak memory is the fit's.
        with ProcessPoolExecutor(1, get_context("forkserver")) as process:
            took, gigabytes, note = process.submit(_scattered, PAIRS[size], noise, eps).result()
        what = f"{PAIRS[size]:,} pairs in 3D, noise {noise}, eps {eps}"
        yield Row(what, took, note=note)
        yield Row(f"{what}: peak memory", gigabytes, "GB")


def _poses(name, count):
    import torch

    files = [DATA / "meshes" / file for file in POSES[name]]
    rest, posed = map(sn.load, files)
    held = np.arange(rest.n_vertices) % 5 == 0
    x, y = rest.points[~held], posed.points[~held]
    f, spline = sn.fit(x, y), RBFInterpolator(x, y, neighbors=50)
    peer, diagonal = "thin-plate, 50 neighbours", np.linalg.norm(np.ptp(rest.points, axis=0))

    ours, theirs = (_rms(g(rest.points[held]) - posed.points[held]) / diagonal for g in (f, spline))
    yield Row(f"{name}: held-out RMS", ours, "of the diagonal", peer, theirs, f"{len(f.domain.cells):,} cells")
    dense = seconds(lambda: RBFInterpolator(x, y), repeats=1)
    yield Row(f"{name}: fit", seconds(lambda: sn.fit(x, y)), peer="thin-plate", theirs=dense)
    yield Row(f"{name}: fit to 1e-3 of the diagonal", seconds(lambda: sn.fit(x, y, 1e-3 * diagonal)))

    rng = np.random.default_rng(0)
    corners = rest.points[rng.choice(rest.cells, count)]
    points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(rest.dim + 1), count), corners)
    few = points[:PEER_QUERIES]
    theirs = 1e9 * seconds(lambda: spline(few)) / len(few)
    with tempfile.TemporaryDirectory() as folder:
        net, exported = sn.compile(f), Path(folder, "fit.onnx")
        sn.export(net, exported)
        in_runtime = onnx_function(exported)
        for how, evaluate in {
            "Python": lambda: f(points),
            "torch": lambda: net(torch.from_numpy(points)),
            "ONNX Runtime": lambda: in_runtime(points),
        }.items():
            yield Row(f"{name}: evaluate, {how}", 1e9 * seconds(evaluate) / count, "ns a point", peer, theirs)
        whole = seconds(lambda: command("fit", *files, "-o", Path(folder, "fit.npz")), repeats=1)
        yield Row(f"{name}: simplexnet fit, every vertex", whole)


def _scattered(count, noise, eps):
    rng = np.random.default_rng(0)
    x, fresh = rng.random((count, 3)), rng.random((10_000, 3))
    y = _wave(x) + rng.normal(scale=noise, size=x.shape)
    sn.fit(x[:100], y[:100])  # Load the kernels.
    start = time.perf_counter()
    f = sn.fit(x, y, eps)
    took = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return took, peak, f"{len(f.domain.cells):,} cells; {_rms(f(fresh) - _wave(fresh)):.2g} from the truth"


def _wave(x):
    return x + 0.1 * np.sin(5 * x[:, ::-1])


def _rms(misses):
    return np.sqrt(np.mean(np.sum(misses**2, axis=1)))
