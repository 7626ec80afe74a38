"""Subdivision, faces, Betti numbers and Delaunay triangulation, beside libigl, gudhi and SciPy."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gudhi
import igl
import numpy as np
from scipy.spatial import Delaunay

import simplexnet as sn
from benchmarks.common import DATA, Row, command, seconds
from simplexnet.geometry.meshing.masks import from_mask
from simplexnet.topology.subcomplexes import compact

SCALE = {"small": 0.02, "usual": 1, "large": 10}


def fresh(K):
    """The same complex with nothing cached, made and checked as a user would."""
    return sn.Complex(K.cells, K.points)


def shuffled(K):
    """The worst order for the caches: cells and vertices at random."""
    rng = np.random.default_rng(0)
    numbers = rng.permutation(K.n_vertices)
    return sn.Complex(rng.permutation(numbers[K.cells]), K.points[np.argsort(numbers)])


def bunny(name, times):
    K = compact(sn.load(DATA / "meshes" / name))
    return sn.subdivide(fresh(K), "edgewise", times)


def surfaces(size):
    yield "bunny", bunny("stanford-bunny.obj", {"small": 0, "usual": 1, "large": 3}[size])
    yield "shuffled torus", shuffled(sn.torus(round(370 * SCALE[size] ** 0.5)))


def solids(size):
    yield "bunny", bunny("bunny.mesh", {"small": 0, "usual": 1, "large": 2}[size])
    side = round(36 * SCALE[size] ** (1 / 3))
    yield "shuffled box", shuffled(sn.box([0] * 3, [1] * 3, side))
    yield "porous scan", from_mask(np.random.default_rng(0).random((side,) * 3) < 0.97)


def simplex_tree(K):
    tree = gudhi.SimplexTree()
    tree.insert_batch(K.cells.T, np.zeros(len(K.cells)))
    return tree


def gudhi_betti(K):
    tree = simplex_tree(K)
    tree.compute_persistence(2, persistence_dim_max=True)
    return tree.betti_numbers()


def betti_row(name, K):
    found = []
    ours, theirs = seconds(lambda: sn.betti_numbers(fresh(K))), seconds(lambda: found.append(gudhi_betti(K)), repeats=1)
    assert sn.betti_numbers(K) == found[0]
    return Row(f"Betti numbers, {name}", ours, peer="gudhi", theirs=theirs, note=f"{len(K.cells):,} cells")


def surface_rows(name, K):
    count = len(K.cells)
    theirs = seconds(lambda: igl.upsample(K.points, K.cells)) / (4 * count) * 1e9
    for what, method, growth, maps in [
        ("edgewise", "edgewise", 4, False),
        ("edgewise with maps", "edgewise", 4, True),
        ("barycentric", "barycentric", 6, False),
    ]:
        ours = seconds(lambda method=method, maps=maps: sn.subdivide(fresh(K), method, return_maps=maps))
        each = ours / (growth * count) * 1e9
        yield Row(f"{what}, {name}", each, "ns/cell", "libigl 1-to-4", theirs, f"{count:,} triangles")
    yield betti_row(f"{name} surface", K)


def solid_rows(name, K):
    note = f"{len(K.cells):,} tetrahedra"
    ours, theirs = seconds(lambda: fresh(K).f_vector), seconds(lambda: simplex_tree(K), repeats=1)
    yield Row(f"all faces, {name}", ours, peer="gudhi", theirs=theirs, note=note)
    yield betti_row(name, K)


def delaunay_row(name, points):
    ours, theirs = seconds(lambda: sn.triangulate(points), 2), seconds(lambda: Delaunay(points), 1)
    return Row(f"Delaunay, {name}", ours, peer="SciPy", theirs=theirs, note=f"{len(points):,} points")


def command_rows(K):
    with tempfile.TemporaryDirectory() as folder:
        mesh, output = Path(folder, "in.ply"), Path(folder, "out.ply")
        sn.save(K, mesh)
        work = seconds(lambda: command("subdivide", mesh, "-o", output, "--method", "edgewise"), 2)
        yield Row("simplexnet subdivide, PLY to PLY", work, note=f"{len(K.cells):,} triangles")


def subdivide_index_query(side):
    """Print the time and peak memory of the whole pipeline, which ends at 3072 side^3 tetrahedra."""
    sn.Locator(sn.subdivide(sn.box([0] * 3, [1] * 3), "edgewise"))(np.full((1, 3), 0.3))
    queries = np.random.default_rng(0).random((200_000, 3))
    start = time.perf_counter()
    K = sn.subdivide(sn.box([0] * 3, [1] * 3, side), "edgewise", 3)
    assert (sn.Locator(K)(queries).cell >= 0).all()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([len(K.cells), time.perf_counter() - start, peak]))


def pipeline_rows(size):
    side = {"small": 3, "usual": 7, "large": 15}[size]
    program = [sys.executable, "-m", "benchmarks.bench_complexes", str(side)]
    cells, elapsed, peak = json.loads(subprocess.run(program, check=True, capture_output=True).stdout)
    yield Row("subdivide, index, query", elapsed / cells * 1e9, "ns/cell", note=f"{cells:,} tetrahedra")
    yield Row("its peak memory", peak / 1e9, "GB")


def run(size):
    yield from pipeline_rows(size)  # First, since a child process starts with its parent's peak memory.
    for name, K in surfaces(size):
        yield from surface_rows(name, K)
    yield from command_rows(K)
    for name, K in solids(size):
        yield from solid_rows(name, K)
    rng, count = np.random.default_rng(0), round(100_000 * SCALE[size])
    yield delaunay_row("2D", rng.random((count, 2)))
    yield delaunay_row("3D", rng.random((count // 2, 3)))
    yield delaunay_row("3D grid", sn.box([0] * 3, [1] * 3, round((count / 10) ** (1 / 3))).points)


if __name__ == "__main__":
    subdivide_index_query(int(sys.argv[1]))
