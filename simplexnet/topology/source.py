"""What a loaded complex remembers of its file."""

from typing import NamedTuple

from simplexnet._base.checks import Ints


class Block(NamedTuple):
    """Elements of one kind, as the file stores them."""

    kind: str  # meshio's name: "triangle", "quad", "polygon", "tetra10", "hexahedron", ...
    nodes: Ints  # (elements, nodes of each), in the file's vertex numbering


class Source(NamedTuple):
    """How a file's elements were split and welded into a complex.

    Two poses of one mesh have equal `blocks`, however their polygons would split.
    """

    blocks: tuple[Block, ...]  # the elements of top dimension, before any split, weld or removal of repeats
    parents: Ints  # (cells,) the element each cell came from, counted through the blocks
    weld: Ints | None = None  # (stored vertices,) the vertex each became; only triangles are welded
