"""Closest-point evaluation, training, and the commands that compile and evaluate."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import simplexnet as sn
from benchmarks.bench_maps import interfaces
from benchmarks.common import DATA, Row, command, seconds
from benchmarks.peers import igl_surface
from benchmarks.workloads import mesh, queries, smooth_values

POINTS, FILE_POINTS = 200_000, 20_000
SURFACES = {"small": ("spot.obj", 0), "usual": ("stanford-bunny.obj", 0), "large": ("horse_ref.obj", 3)}
PAIRS = {"small": ("cat_reference.obj", "cat_000018.obj"), "usual": ("horse_ref.obj", "horse-01.obj")}


def run(size):
    K = mesh(*SURFACES[size])
    values = smooth_values(K)
    on, _ = queries(K, values, POINTS)
    f, peer = sn.PLMap(K, values, "nearest"), igl_surface(K, values)
    with tempfile.TemporaryDirectory() as folder:
        runs = interfaces(f, Path(folder))
    for share in (1e-7, 1e-3, 1e-2):
        x = on + np.random.default_rng(0).normal(0, share * np.linalg.norm(np.ptp(K.points, axis=0)), on.shape)
        theirs = seconds(partial(peer, x)) / POINTS * 1e9
        for interface, evaluate in runs.items():
            some = x[:FILE_POINTS] if interface.startswith(".") else x
            ours = seconds(partial(evaluate, some)) / len(some) * 1e9
            yield Row(f"nearest, {share:g} of the diagonal off the surface: {interface}", ours, "ns", "libigl", theirs)

    net, points = sn.compile(f.replace(outside="nan"), trainable=True), torch.from_numpy(on)
    gradient = torch.ones(POINTS, 3, dtype=torch.float64)
    both, plain = seconds(lambda: net(points).backward(gradient), 20), seconds(lambda: f(on), 20)
    yield Row("trainable, forward and backward", both / plain, "times f(x)")

    with tempfile.TemporaryDirectory() as folder:
        saved, source, target = (Path(folder, name) for name in ("f.npz", "x.npy", "y.npy"))
        sn.save(f, saved)
        np.save(source, np.tile(on, (5, 1)))
        yield Row("simplexnet eval, a million points", seconds(lambda: command("eval", saved, source, "-o", target)))
        for suffix in (".onnx", ".pt", ".pt2") if size in PAIRS else ():
            arguments = "compile", *(DATA / "meshes" / name for name in PAIRS[size]), "-o", saved.with_suffix(suffix)
            yield Row(
                f"simplexnet compile {PAIRS[size][0]} to {suffix}", seconds(lambda given=arguments: command(*given))
            )
