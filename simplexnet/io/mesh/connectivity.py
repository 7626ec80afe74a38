"""From the lists of node numbers that a reader finds to blocks of elements, each with its place in the file."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import kind_of
from simplexnet.io.mesh.raw import Placed, count_of
from simplexnet.topology.source import Block


def in_sequence(blocks: Sequence[Block]) -> list[Placed]:
    """Blocks that a file stores one after another."""
    ends = np.cumsum([len(block.nodes) for block in blocks])
    return [(block, np.arange(end - len(block.nodes), end)) for block, end in zip(blocks, ends, strict=True)]


def sized(shape: str, nodes: Ints) -> Block:
    """Elements of a shape, under the name that their number of nodes gives them."""
    width = nodes.shape[1]
    if shape == "polygon":
        return Block({1: "vertex", 2: "line", 3: "triangle", 4: "quad"}.get(width, shape), nodes)
    return Block(kind_of(shape, width), nodes)


def chain(nodes: Ints, corners: int) -> Block:
    """The vertices, segments or triangles along rows that are point lists, polylines or triangle strips."""
    if nodes.shape[1] < corners:
        return sized("polygon", np.empty((0, corners), np.int64))
    windows = sliding_window_view(nodes, corners, axis=1).copy()
    if corners == 3:
        windows[:, 1::2] = windows[:, 1::2][..., [1, 0, 2]]
    return sized("polygon", windows.reshape(-1, corners))


def ragged(
    nodes: Array,
    sizes: Ints,
    build: Callable[[int, Ints], Block] = lambda _, rows: sized("polygon", rows),
    types: Array | None = None,
    starts: Ints | None = None,
) -> list[Placed]:
    """Group elements whose node lists have any length, and by default are polygons stored end to end.

    `build(type, rows)` names the elements of one type and size, and may make several of each row.
    """
    if not len(sizes):
        return []
    least, most = int(sizes.min()), int(sizes.max())
    alike = least == most and (types is None or types.min() == types.max())
    if alike and starts is None and 0 < most * len(sizes) <= len(nodes):
        groups = [(np.arange(len(sizes)), nodes[: most * len(sizes)].reshape(-1, most))]
    else:
        starts = np.cumsum(sizes) - sizes if starts is None else starts
        if least < 0 or most > len(nodes) or (starts + sizes).max() > len(nodes):
            raise InputError("its cells' sizes do not fit their list of vertices")
        keys = sizes if types is None else types.astype(np.int64) * (most + 1) + sizes
        order = np.argsort(keys, kind="stable")
        runs = [run for run in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if sizes[run[0]]]
        groups = [(run, sliding_window_view(nodes, sizes[run[0]])[starts[run]]) for run in runs]
    elements = []
    for places, rows in groups:
        block = build(0 if types is None else int(types[places[0]]), rows)
        each = len(block.nodes) // len(places)
        elements.append((block, places if each == 1 else places.repeat(each)))
    return elements


def chains(nodes: Array, sizes: Ints, corners: int) -> list[Placed]:
    """The `chain` along each of some lists that are stored end to end."""
    return ragged(nodes, sizes, lambda _, rows: chain(rows, corners))


def after(earlier: Sequence[Placed], later: Sequence[Placed]) -> list[Placed]:
    """The `later` elements, placed behind the `earlier`."""
    first = count_of(earlier)
    return [(block, places + first) for block, places in later]


class Numbering:
    """The labels that a file gives its nodes or elements. Called with labels, it gives their positions."""

    def __init__(self, tags: Array, what: str = "node") -> None:
        self.tags, self.what = tags.astype(np.int64, copy=False).ravel(), what
        if not len(self.tags):
            raise InputError(f"it has no {what}s")
        self.order = None if (np.diff(self.tags) == 1).all() else np.argsort(self.tags, kind="stable")
        self.ascending = self.tags if self.order is None else self.tags[self.order]
        if self.order is not None and (repeats := np.diff(self.ascending) == 0).any():
            raise InputError(f"it has two {what}s numbered {self.ascending[repeats.argmax()]}")

    def __call__(self, wanted: Array) -> Ints:
        first, count = self.ascending[0], len(self.tags)
        found = np.subtract(wanted, first, dtype=np.int64, order="C")
        if self.ascending[-1] - first != count - 1:  # The labels have gaps.
            found = np.searchsorted(self.ascending, wanted).clip(max=count - 1)
            found[self.ascending[found] != wanted] = -1
        if found.size and found.view(np.uint64).max() >= count:
            missing = wanted[found.view(np.uint64) >= count][0]
            raise InputError(f"an index is out of range: there is no {self.what} {missing}")
        return found if self.order is None else self.order[found]
