"""Small meshes of finite elements, bent and distorted, with a field and its values by VTK's shape functions."""

import itertools

import numpy as np

import simplexnet as sn
from simplexnet.geometry.elements.basis import basis
from simplexnet.geometry.elements.split import split
from simplexnet.geometry.elements.table import CORNERS, element
from simplexnet.topology.source import Block, Source

# How each shape fills a cube, by the corners of a hexahedron; 8 is its centre.
FILLINGS = {
    "line": ["01"],
    "triangle": ["012", "023"],
    "quad": ["0123"],
    "tetra": ["0126", "0236", "0376", "0746", "0456", "0516"],
    "wedge": ["012456", "023467"],
    "pyramid": ["01238", "47658", "04518", "15628", "26738", "37408"],
    "hexahedron": ["01234567"],
}


def bend(points, amount, ambient):
    x = np.pad(points, [(0, 0), (0, ambient - points.shape[1])])
    phases = 2.5 * np.roll(x, 1, axis=1) + 1.5 * np.roll(x, 2, axis=1) * x + np.arange(ambient)
    return x + amount * np.sin(phases + x[:, :1])


def field(points):
    return np.c_[np.sin(3 * points.prod(axis=1) + points[:, 0]), np.exp(points[:, -1]) * np.cos(2 * points.sum(axis=1))]


def block(kinds, count=3, amount=0.1, ambient=None, shake=0.15, keep=lambda place: True):
    """A bent unit cube of `count` cubes a side, whose layers take the kinds in turn."""
    kinds = [kinds] if isinstance(kinds, str) else kinds
    dim = element(kinds[0]).shape.dim
    cube = np.array([*CORNERS["hexahedron"], (0.5,) * 3])[:, :dim]
    places = [place for place in itertools.product(range(count), repeat=dim) if keep(place)]
    parts = []
    for number, kind in enumerate(kinds):
        own, origins = element(kind), np.array([place for place in places if place[0] % len(kinds) == number])
        corners = origins[:, None, None] + cube[[[int(digit) for digit in row] for row in FILLINGS[own.shape.name]]]
        corners = corners + shake * np.sin(7 * corners + 5 * corners.sum(axis=-1, keepdims=True) ** 2)
        parts.append((own.straight @ corners).reshape(-1, len(own.nodes), dim) / count)
    flat = np.concatenate([part.reshape(-1, dim) for part in parts])
    _, first, numbers = np.unique((flat + 1e-5 / 3).round(8), axis=0, return_index=True, return_inverse=True)
    points = bend(flat[first], amount, ambient or dim)
    numbers = np.split(numbers, np.cumsum([part[..., 0].size for part in parts]))
    blocks = [
        Block(kind, rows.reshape(part.shape[:2])) for kind, rows, part in zip(kinds, numbers, parts, strict=False)
    ]
    cells, parents = zip(*(split(own, points) for own in blocks), strict=True)
    firsts = np.cumsum([0, *(len(own.nodes) for own in blocks)])
    parents = np.concatenate([own + start for own, start in zip(parents, firsts, strict=False)])
    data = {"u": field(points)}, {"id": parents.astype(float)}
    return sn.Complex(np.concatenate(cells), points, *data, source=Source(tuple(blocks), parents))


def known_points(K, weights_of=None, count=40, seed=0, name="u"):
    """Points in each element, many of them on or very near its walls, and the field there."""
    rng, found = np.random.default_rng(seed), []
    for kind, nodes in K.source.blocks:
        own = basis(kind)
        cube = rng.random((count, own.nodes.shape[1])) * rng.choice(
            [1, 1, 1, 0, 1e-2, 1e-7], (count, own.nodes.shape[1])
        )
        u = own.from_cube(np.where(rng.random(cube.shape) < 0.5, cube, 1 - cube))
        weights = own.values(u) if weights_of is None else weights_of(kind, u + own.centre)
        found.append([(weights @ table[nodes]).reshape(-1, table.shape[1]) for table in (K.points, K.point_data[name])])
    return tuple(np.concatenate(parts) for parts in zip(*found, strict=True))
