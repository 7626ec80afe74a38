"""Posing, morphing, flattening and registering, beside libigl and SciPy."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import igl
import numpy as np
from scipy.interpolate import RBFInterpolator

import simplexnet as sn
from benchmarks.common import DATA, Row, seconds
from benchmarks.shapes import aerofoil, farthest, holed_cube, holed_square, turned, wing

CUBES = {"small": 16, "usual": 56, "large": 80}  # along a side: 56 make a million tetrahedra, and 80 three million
RINGS = {"small": 20, "usual": 79, "large": 250}  # 79 make 50,000 triangles
SLIM_ROUNDS = 100


def run(size):
    if size != "large":
        yield from _horse()
        yield from _walls()
        yield from _spheres()
        yield from _pairs()
    yield from _discs(RINGS[size])
    for name in ("a hole in a cube", "a wing's mesh"):
        with ProcessPoolExecutor(1, get_context("forkserver")) as process:  # so that the peak memory is the morph's
            yield from process.submit(_solid, name, CUBES[size]).result()


def _mesh(name):
    return sn.load(DATA / "meshes" / name)


def _timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _horse():
    rest, posed = _mesh("horse_ref.obj"), _mesh("horse-01.obj")
    handles = farthest(rest.points, 30)
    goals, diagonal = posed.points[handles], np.linalg.norm(np.ptp(rest.points, axis=0))

    def error(points):
        return 100 * np.linalg.norm(points - posed.points, axis=1).mean() / diagonal

    def arap():
        data = igl.ARAPData()
        data.max_iter = 50
        igl.arap_precomputation(rest.points, rest.cells, 3, handles.astype(np.int32), data)
        return igl.arap_solve(goals, data, rest.points)

    def deform():
        return sn.deform(sn.Complex(rest.cells, rest.points), handles, goals).values

    peer = "libigl's ARAP, 50 rounds"
    yield Row("horse from 30 handles", seconds(deform), "s", peer, seconds(arap))
    yield Row("horse from 30 handles: mean error", error(deform()), "% of the diagonal", peer, error(arap()))

    points, cells, *_ = igl.decimate(posed.points, posed.cells.astype(np.int32), 6000)

    def register():
        return sn.register(rest, sn.Complex(cells, points), (handles, goals)).values

    projected = igl.point_mesh_squared_distance(arap(), points, cells)[2]
    yield Row(what := "horse registered to 6,000 faces", seconds(register, 2))
    yield Row(f"{what}: mean error", error(register()), "% of the diagonal", "ARAP, projected", error(projected))


def _morph(name, K, degrees, centre=0.0, repeats=5):
    wall, far = (K.groups[group].vertices for group in ("wall", "farfield"))
    goals, found = turned(K.points[wall], degrees, centre), []

    def morph():
        found.append(sn.deform(K, wall, goals, fixed=far))

    took = seconds(morph, repeats) if repeats else _timed(morph)[1]
    inverted = (found[0].stretches()["volume_change"] <= 0).sum()
    note = f"{inverted} inverted, least volume {found[0].notes['least_volume_change']:.2g}"
    note += f", wall off by {np.abs(found[0].values[wall] - goals).max():g}"
    return Row(f"{name} of {len(K.cells):,} cells turned by {degrees} degrees", took, note=note)


def _walls():
    yield _morph("an aerofoil's mesh", aerofoil(), 75, np.array([0.25, 0]))
    yield _morph("a hole in a square", holed_square(), 90)


def _solid(name, cubes):
    _morph("", holed_cube(24), 10, repeats=0)  # Load the kernels.
    K, degrees = (holed_cube(cubes), 45) if "cube" in name else (wing(2 * cubes, cubes, cubes // 2), 75)
    row = _morph(name, K, degrees, repeats=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return [row, Row(f"{row.what}: peak memory", peak, "GB")]


def _discs(rings):
    x, y = (flat := sn.disc(rings)).points.T
    yield _disc("a wavy disc", flat.with_points(np.column_stack([x, y, 0.3 * np.sin(5 * x) * np.cos(4 * y)])))
    if rings == RINGS["usual"]:
        spot = _mesh("spot.obj")
        half = sn.compact(sn.subcomplex(spot, spot.points[spot.cells, 0].mean(axis=1) > 0))
        points, cells = igl.upsample(half.points, half.cells, 2)
        yield _disc("half of spot", sn.Complex(cells, points))


def _disc(name, K):
    """SLIM starts from Tutte's embedding, and is timed until it is within 0.1% of our distortion or stops gaining."""

    def distortion(places):
        stretches = sn.PLMap(K, places).stretches()["principal_stretches"]
        return np.average((stretches**2 + stretches**-2.0).sum(axis=1), weights=K.measures) / 4

    def start():
        loop = igl.boundary_loop(K.cells)
        circle = igl.map_vertices_to_circle(K.points, loop.astype(np.int32)) * np.sqrt(K.measures.sum() / np.pi)
        places = igl.harmonic(K.points, K.cells, loop, circle, 1)
        none, energy = (np.zeros(0, np.int32), np.zeros((0, 2))), igl.MappingEnergyType.SYMMETRIC_DIRICHLET
        return igl.slim_precompute(K.points, K.cells.astype(np.int32), places, energy, *none, 0)

    f, (slim, theirs), reached = sn.parametrize(K, "disc"), _timed(start), [np.inf]
    while len(reached) <= SLIM_ROUNDS and reached[-1] > 1.001 * f.notes["distortion"]:
        places, took = _timed(lambda: igl.slim_solve(slim, 1))
        theirs += took
        reached.append(distortion(places))
        if reached[-1] > (1 - 1e-4) * reached[-2]:
            break
    flipped = (np.linalg.det(f.values[K.cells[:, 1:]] - f.values[K.cells[:, :1]]) <= 0).sum()
    note = (
        f"{flipped} flipped; distortion {distortion(f.values):.4f}, SLIM {reached[-1]:.4f} in {len(reached) - 1} rounds"
    )
    ours = seconds(lambda: sn.parametrize(sn.Complex(K.cells, K.points), "disc"), 3)
    return Row(f"{name} of {len(K.cells):,} triangles, flattened", ours, "s", "libigl's SLIM", theirs, note)


def _spheres():
    for name in ("spot.obj", "fandisk.obj"):
        K = _mesh(name)
        f = sn.parametrize(K, "sphere")
        flipped = (np.linalg.det(f.values[sn.orient(K).cells]) <= 0).sum()
        took = seconds(lambda K=K: sn.parametrize(sn.Complex(K.cells, K.points), "sphere"), 3)
        yield Row(f"{name} onto the sphere", took, note=f"{flipped} flipped; distortion {f.notes['distortion']:.3f}")


def _pairs():
    for dim in (2, 3):
        x, fresh = np.split(np.random.default_rng(0).random((2300, dim)), [300])
        y, truth = (points + 0.1 * np.sin(5 * points[:, ::-1]) for points in (x, fresh))
        ours, theirs = (np.sqrt(np.mean((g(fresh) - truth) ** 2)) for g in (sn.fit(x, y), RBFInterpolator(x, y)))
        note = f"{ours:.2g} from the truth; SciPy's spline, which builds no mesh, {theirs:.2g}"
        note += f" in {1e3 * seconds(lambda x=x, y=y: RBFInterpolator(x, y)):.2g} ms"
        yield Row(f"fit on 300 pairs in {dim}D", seconds(lambda x=x, y=y: sn.fit(x, y)), note=note)
