"""The networks on a GPU, beside the same machine's CPU. With no GPU there are no rows."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import simplexnet as sn
from benchmarks.bench_hnn import MAX_DENSE, UNITS, MaskedDense, noise
from benchmarks.common import Row, seconds
from benchmarks.workloads import graded_disc, queries, random_volume, smooth_values

POINTS = {"small": 1_000, "usual": 1_000_000, "large": 10_000_000}
MESHES = {
    "graded disc": lambda: graded_disc(100_000),
    "Gaussian volume": lambda: random_volume(30_000),
    "torus surface": lambda: sn.torus(200),
}


def gpu_seconds(work):
    return seconds(lambda: (work(), torch.cuda.synchronize()), 20, 1)


def captured(net, x):
    graph, _ = torch.cuda.CUDAGraph(), net(x)
    with torch.cuda.graph(graph):
        y = net(x)
    return lambda _: (graph.replay(), y)[1]


def map_rows(name, K, count):
    f = sn.PLMap(K, smooth_values(K))
    points, truth = queries(K, f.values, count)
    x, net, on_cpu = torch.from_numpy(points).cuda(), sn.compile(f).cuda(), seconds(lambda: f(points))
    with tempfile.TemporaryDirectory() as folder:
        sn.export(net, path := Path(folder, "net.pt"))
        runs = {"torch": net, ".pt": torch.jit.load(path, "cuda")}
    runs |= {"torch.compile": torch.compile(net, fullgraph=True), "captured": captured(net, x)}
    for interface, evaluate in runs.items():
        error = max(np.abs(evaluate(x).cpu().numpy() - truth).max() for _ in range(3))
        assert error < 1e-9, (name, interface, error)
        torch.cuda.reset_peak_memory_stats()
        ours = gpu_seconds(lambda run=evaluate: run(x))
        note = f"error {error:.0e}; {torch.cuda.max_memory_allocated() / 1e9:.2f} GB"
        yield Row(f"{name}, {count:,} points: {interface}", ours * 1e3, "ms", "f(x) on the CPU", on_cpu * 1e3, note)
    trained = sn.compile(f, trainable=True).cuda()
    both = gpu_seconds(lambda: trained(x).sum().backward())
    yield Row(f"{name}, {count:,} points: forward and backward", both * 1e3, "ms")


def unit_rows(n, batch):
    K, x = sn.tmfg(noise(n)), torch.randn(batch, n, device="cuda")

    def step(net):
        return 1e3 * gpu_seconds(lambda: net(x).sum().backward())

    peer = ("masked dense", step(MaskedDense(K).cuda())) if n <= MAX_DENSE else ()
    yield Row(f"unit, forward and backward, {n:,} variables, batch {batch:,}", step(sn.HNN(K).cuda()), "ms", *peer)
    yield Row("the same with 16 channels", step(sn.HNN(K, channels=16).cuda()), "ms")


def run(size):
    if not torch.cuda.is_available():
        return
    for name, make in MESHES.items():
        torch.compiler.reset()
        yield from map_rows(name, make(), POINTS[size])
    for n in UNITS[size]:
        for batch in (256, 4096) if n <= MAX_DENSE else (256,):
            yield from unit_rows(n, batch)
