"""Every kind of map meets every verb, as the table in docs/maps.md says.

Each kind is made from a formula that it can hold exactly, most with a kink or a jump so that a wrong cell shows.
The formula is the truth. All have two outputs, on the box from (0, 0) to (2, 1).
"""

import functools
import pickle
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import simplexnet as sn
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.scene import build_scene
from tests.maps.results import block

UPPER = np.array([2.0, 1.0])
AXES = [0, 0.5, 1, 2], [0, 0.5, 1]


def formula(function):
    return lambda points: np.stack(np.broadcast_arrays(*function(*np.moveaxis(points, -1, 0))), axis=-1)


def bulge(x):
    return 0.3 * x * (2 - x)


def straightened(x, y):
    """The v for which y = v + bulge(x) v (1 - v)."""
    return 2 * y / (1 + bulge(x) + np.sqrt((1 + bulge(x)) ** 2 - 4 * bulge(x) * y))


def quads(kind):
    K = block(kind, 2, amount=0, shake=0)
    return K.with_points(K.points * UPPER)


def linear(g):
    K = sn.box([0, 0], UPPER, (4, 2))
    return sn.PLMap(K, g(K.points))


def element(g):
    x, v = (K := quads("quad9")).points.T
    K = K.with_points(np.c_[x, v + bulge(x) * v * (1 - v)])
    return sn.deformation(K, K.with_points(g(K.points)))


def higher_degree(g):
    return sn.approximate(g, sn.box([0, 0], UPPER, 2), 1e-6, degree=2)


def cell_field(g):
    K = quads("quad")
    return sn.field_map(K.with_data(cell_data={"c": g(K.points[K.cells].mean(axis=1))}), "c")


def time(g):
    K, times = sn.box([0, 0], UPPER, (4, 2)), [0, 0.25, 1]
    steps = [K.with_data({"u": g(np.c_[K.points, np.full(K.n_vertices, t)])}) for t in times]
    return sn.field_map(sn.Series(times, steps.__getitem__), "u")


def grid(g, **options):
    return sn.grid_map(AXES, g(np.stack(np.meshgrid(*AXES, indexing="ij"), axis=-1)), **options)


def gradient(_):
    x, y = (K := quads("quad9")).points.T
    return sn.ElementMap(K, abs(x - 1) * y**2 + x**2 * y).gradient()


def chain(g):
    """Its second map has kinks within the cells of its first."""
    K, L = sn.box([0, 0], UPPER), sn.box([1, 0], [2, 1], 2)
    return sn.PLMap(K, K.points * [0.5, 1] + [1, 0]).then(sn.PLMap(L, g(L.points * [2, 1] - [2, 0])))


KINKED = formula(lambda x, y: (x + 0.2 * abs(y - 0.5), y + 0.3 * abs(x - 1)))
AFFINE = formula(lambda x, y, t=0: (2 * x - y + t, 1 + 0.5 * x + 3 * y))
KINDS = {
    "linear": (linear, KINKED),
    "element": (element, formula(lambda x, y: (x + 0.2 * abs(x - 1), straightened(x, y) * (1 + 0.1 * x**2)))),
    "higher degree": (higher_degree, formula(lambda x, y: (x + 0.1 * y**2, y + 0.1 * x * y))),
    "cell field": (cell_field, formula(lambda x, y: (1.0 + (x > 1) + 2 * (y > 0.5), 3.0 * (x > 1)))),
    "time": (time, formula(lambda x, y, t: (x + abs(t - 0.25) * abs(y - 0.5), y + t * abs(x - 1)))),
    "grid": (grid, formula(lambda x, y: (x + 0.2 * np.minimum(x, y), y + 0.3 * abs(x - 1)))),
    "image": (
        functools.partial(grid, multilinear=True),
        formula(lambda x, y: (x + 0.2 * abs(x - 1) * y, y + 0.1 * x * y)),
    ),
    "gradient": (gradient, formula(lambda x, y: (np.sign(x - 1) * y**2 + 2 * x * y, 2 * abs(x - 1) * y + x**2))),
    "chain": (chain, KINKED),
}


class Case:
    """A map, its truth, points inside its domain, and points a little beyond it."""

    def __init__(self, kind, folder):
        self.kind, self.folder, (self.make, self.truth) = kind, folder, KINDS[kind]
        self.f, rng = self.make(self.truth), np.random.default_rng(0)
        self.upper = np.r_[UPPER, 1][: self.f.n_inputs]
        self.x = rng.random((200, self.f.n_inputs)) * self.upper
        self.beyond = self.x[:40].copy()
        self.beyond[:20, 0], self.beyond[15:, 1] = 2.05, -0.04

    def agrees(self, function, x=None):
        x = self.x if x is None else x
        close(function(x), self.truth(x))

    def slopes(self):
        steps = 1e-6 * np.eye(self.f.n_inputs)
        return (self.truth(self.x[:, None] + steps) - self.truth(self.x[:, None] - steps)).mT / 2e-6

    def ships(self, function):
        """A network gives the truth inside, and NaN outside."""
        self.agrees(function)
        assert np.isnan(function(self.beyond)).all()


def close(actual, expected, atol=1e-9):
    np.testing.assert_allclose(actual, expected, atol=atol, rtol=0, strict=True)


def of_arrays(module):
    return lambda x: module(torch.from_numpy(x)).detach().numpy()


def evaluate(c):
    c.agrees(c.f)
    c.agrees(c.f, c.x.reshape(4, 50, -1))
    c.agrees(c.f, c.x[0])
    c.agrees(c.f, c.x[:0])


def raises(c):
    with pytest.raises(sn.OutsideError, match="40 of 240 points"):
        c.f(np.r_[c.x, c.beyond])
    close(c.f.distance(c.beyond), np.linalg.norm(c.beyond - c.beyond.clip(0, c.upper), axis=1))


def nearest(c, run=lambda f: f):
    close(run(c.f.replace(outside="nearest"))(c.beyond), c.truth(c.beyond.clip(0, c.upper)))


def extend(c, run=lambda f: f):
    """An affine map goes on as it is. What jumps between cells holds its value."""
    if c.kind in ("cell field", "gradient"):
        close(run(c.f.replace(outside="extend"))(c.beyond), c.truth(c.beyond.clip(0, c.upper)))
    else:
        close(run(c.make(AFFINE).replace(outside="extend"))(c.beyond), AFFINE(c.beyond))


def integral(c):
    nodes, weights = np.polynomial.legendre.leggauss(3)
    steps = 200 if c.f.n_inputs == 2 else 4  # Kinks lie between the steps, but for the grid's diagonal.
    line = ((np.arange(steps)[:, None] + (nodes + 1) / 2) / steps).ravel()
    total = c.truth(np.stack(np.meshgrid(*np.outer(c.upper, line), indexing="ij"), axis=-1))
    for side in c.upper:
        total = np.tensordot(np.tile(weights, steps) * side / (2 * steps), total, 1)
    close(c.f.integral(), total, 1e-6 if c.kind == "grid" else 1e-9)


def compose(c):
    K, small = sn.box([-9, -9], [9, 9], 2), sn.box(0 * c.upper, c.upper / 2)
    after, before = sn.PLMap(K, np.abs(K.points)), sn.PLMap(small, 2 * small.points)
    close((after @ c.f @ before)(c.x / 2), np.abs(c.truth(c.x)))


def apply(c):
    K = sn.Complex(np.arange(198).reshape(-1, 3), c.x)
    moved = c.f.apply(K)
    close(moved.points, c.truth(c.x))
    assert np.array_equal(moved.cells, K.cells)


def transfer(c):
    fields = sn.transfer(c.f, sn.Complex(np.arange(198).reshape(-1, 3), c.x)).point_data
    close(np.column_stack(list(fields.values())), c.truth(c.x))


def survives(c, copy):
    twin = copy(f := c.f.replace(outside="nan"))
    c.ships(twin)
    assert (type(twin), twin.error, twin.outputs) == (type(f), f.error, f.outputs)


def saved(c):
    def copy(f):
        sn.save(f, c.folder / "f.npz")
        return sn.load_map(c.folder / "f.npz")

    survives(c, copy)


def plot(c):
    scene = build_scene(Sampled(c.f), "value[1]")
    x = scene.poses[0][scene.blocks[0]].mean(axis=1)
    x = np.c_[x, np.ones(len(x))][:, : c.f.n_inputs]  # A map of time is drawn at its last step.
    close(scene.colors.values, c.truth(x)[:, 1], 1e-4 if c.kind == "element" else 1e-9)  # A piece is flat.
    for name, start in ("f.png", b"\x89PNG"), ("f.html", b"<!doctype"):
        sn.plot(c.f, path=c.folder / name)
        assert (c.folder / name).read_bytes().startswith(start)


def dense(c, form):
    network = sn.compile(c.f, form)
    if (error := network.metadata()["error"]) < 1e-9:
        return c.agrees(of_arrays(network))
    miss = np.linalg.norm(of_arrays(network)(c.x) - c.truth(c.x), axis=1).max()
    assert error / 2 < miss <= error
    return "split"


def exported(c, suffix):
    sn.export(c.f, path := c.folder / f"f{suffix}")
    if suffix == ".onnx":
        session = onnxruntime.InferenceSession(path)
        c.ships(lambda x: session.run(None, {"x": x})[0])
    else:
        c.ships(of_arrays(torch.jit.load(path) if suffix == ".pt" else torch.export.load(path).module()))
    assert sn.read_metadata(path)["inputs"] == c.f.n_inputs


def routed(f):
    return of_arrays(sn.compile(f))


VERBS = {
    "`f(x)`": evaluate,
    "`jacobian`": lambda c: close(c.f.jacobian(c.x), c.slopes(), 1e-8),
    "`gradient`": lambda c: close(c.f.gradient()(c.x), c.slopes().reshape(len(c.x), -1), 1e-8),
    "`integral`": integral,
    "`inverse`": lambda c: close(c.f.inverse()(c.truth(c.x)), c.x),
    "`apply`": apply,
    "`transfer`": transfer,
    "`g @ f`, `f @ g`": compose,
    '`"raise"`': raises,
    '`"nan"`': lambda c: c.ships(c.f.replace(outside="nan")),
    '`"nearest"`': nearest,
    '`"extend"`': extend,
    "`save`, `load_map`": saved,
    "`pickle`": lambda c: survives(c, lambda f: pickle.loads(pickle.dumps(f))),
    "`plot`": plot,
    "routed network": lambda c: c.ships(routed(c.f)),
    'routed, `"nearest"`': lambda c: nearest(c, routed),
    'routed, `"extend"`': lambda c: extend(c, routed),
    "two-layer network": lambda c: dense(c, "two-layer"),
    "ReLU network": lambda c: dense(c, "relu"),
    ".onnx": lambda c: exported(c, ".onnx"),
    ".pt": lambda c: exported(c, ".pt"),
    ".pt2": lambda c: exported(c, ".pt2"),
}
# For each verb, words from the reason that a kind gives when it refuses.
NOT_LINEAR = dict.fromkeys(["cell field", "time", "gradient"], "continuous and piecewise linear")
REASONS = {
    "`jacobian`": {"gradient": "jumps between cells"},
    "`gradient`": {"gradient": "jumps between cells"},
    "`integral`": dict.fromkeys(["gradient", "chain"], "no exact integral"),
    "`inverse`": dict.fromkeys(["time", "image", "gradient"], "no map of its kind") | {"cell field": "is constant"},
    "`apply`": {"time": "at one time"},
    "`transfer`": {"time": "at one time"},
    'routed, `"extend"`': {"time": "a network of time has no"},
    "two-layer network": NOT_LINEAR,
    "ReLU network": NOT_LINEAR,
}


@functools.cache
def manual():
    """The manual's answer for each (verb, kind)."""
    page = (Path(__file__).parents[1] / "docs" / "maps.md").read_text(encoding="utf-8")
    lines = re.search(r"^\| verb \|.*?\n\n", page, re.DOTALL | re.MULTILINE)[0].split("\n")
    (_, *kinds), _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line)
    return {(verb, kind): answer for verb, *answers in rows for kind, answer in zip(kinds, answers, strict=True)}


def test_the_manual_has_every_pairing_and_no_other():
    assert list(manual()) == [(verb, kind) for verb in VERBS for kind in KINDS]


@pytest.mark.filterwarnings("ignore:.*torch.jit.*is deprecated")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("verb", VERBS)
def test_each_pairing_does_what_the_manual_says(verb, kind, tmp_path):
    case = Case(kind, tmp_path)
    if manual()[verb, kind] == "no":
        with pytest.raises(sn.InputError, match=REASONS[verb][kind]):
            VERBS[verb](case)
    else:
        assert (VERBS[verb](case) or "yes") == manual()[verb, kind]
