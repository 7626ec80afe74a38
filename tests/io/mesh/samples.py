"""Meshes of the table's elements."""

import numpy as np

import simplexnet as sn
from simplexnet.geometry.elements.table import CORNERS, element
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.raw import raw_mesh
from simplexnet.topology.source import Block


def straight_nodes(kind):
    own = element(kind)
    return own.straight @ np.pad(CORNERS[own.shape.name], ((0, 0), (0, 3 - own.shape.dim)))


def elements(*kinds, bend=0.03):
    """A complex with an element of each kind side by side, a little out of shape."""
    nodes = [straight_nodes(kind) + np.array([2 * i, 0, 0]) for i, kind in enumerate(kinds)]
    firsts, points = np.cumsum([0, *map(len, nodes)]), np.vstack(nodes)
    blocks = [Block(kind, np.arange(a, b)[None]) for kind, a, b in zip(kinds, firsts, firsts[1:], strict=False)]
    return assemble(raw_mesh(points + np.random.default_rng(0).normal(0, bend, points.shape), in_sequence(blocks)))


def blocks_of(source):
    return [(kind, nodes.tolist()) for kind, nodes in source.blocks]


def again(K, path, **options):
    sn.save(K, path, **options)
    return sn.load(path)
