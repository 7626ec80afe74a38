"""What a loaded complex remembers of its file: its elements and its named groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simplexnet._base.checks import Ints, frozen
from simplexnet._base.errors import InputError
from simplexnet._base.files import Origin


class Block(NamedTuple):
    """Elements of one kind."""

    kind: str  # as in the table of elements: "triangle", "quad", "tetra10", "hexahedron", "polygon", ...
    nodes: Ints  # (elements, nodes of each) the file's vertex numbers, in the table's node order


class Source(NamedTuple):
    """How a file's elements were split and welded into a complex.

    Two poses of one mesh have equal `blocks`, however their polygons would split.
    """

    blocks: tuple[Block, ...]  # the elements of top dimension, before any split, weld or removal of repeats
    parents: Ints  # (cells,) the element each cell came from, counted through the blocks
    weld: Ints | None = None  # (stored vertices,) the vertex each became; only triangles are welded
    lower: tuple[Source, ...] = ()  # the free-standing elements behind each array of the complex's `lower`
    polygons: bool = False  # whether the file is a graphics format, whose "quad" is a polygon and no finite element
    origin: Origin | None = None  # the file, and what else it has; this alone is not saved

    @property
    def finite_elements(self) -> tuple[bool, ...]:
        """For each block, whether it has shape functions. Polygons and polyhedra have only their split."""
        return tuple(
            not (self.polygons or kind.startswith("poly") or kind.endswith("prism")) for kind, _ in self.blocks
        )

    @property
    def n_elements(self) -> int:
        """The number of elements in `blocks`."""
        return sum(len(block.nodes) for block in self.blocks)

    def arrays(self) -> Iterator[Ints]:
        """The nodes of every block, those of `lower` too."""
        for source in (self, *self.lower):
            yield from (block.nodes for block in source.blocks)

    def renumbered(self, number: Callable[[Ints], Ints]) -> Source:
        """The same elements on other vertex numbers."""
        blocks = tuple(Block(kind, number(nodes)) for kind, nodes in self.blocks)
        return self._replace(blocks=blocks, lower=tuple(source.renumbered(number) for source in self.lower))

    def of_cells(self, rows: Ints) -> Source | None:
        """The source of some of the cells, or None unless they make up whole elements, each once."""
        taken = np.bincount(self.parents[rows], minlength=self.n_elements)
        kept = taken > 0
        if not len(rows) or np.bincount(rows).max() > 1 or kept[self.parents].sum() != len(rows):
            return None
        masks = np.split(kept, np.cumsum([len(block.nodes) for block in self.blocks])[:-1])
        blocks = tuple(Block(k, nodes[mask]) for (k, nodes), mask in zip(self.blocks, masks, strict=True) if mask.any())
        return Source(blocks, (np.cumsum(kept) - 1)[self.parents[rows]], self.weld, polygons=self.polygons)

    def check(self, simplices: Sequence[Ints], n_vertices: int) -> None:
        """Refuse a source that cannot be that of these cells and lower simplices."""
        if self.weld is not None:
            _check_range(self.weld, n_vertices, "source.weld")
        for nodes in self.arrays():
            _check_range(nodes, n_vertices if self.weld is None else len(self.weld), "source.blocks", ndim=2)
        if len(self.lower) not in (0, len(simplices) - 1):
            raise InputError("source.lower must have one entry for each size of lower simplex")
        for source, cells in zip((self, *self.lower), simplices, strict=False):
            _check_range(source.parents, source.n_elements, "source.parents")
            if len(source.parents) != len(cells):
                raise InputError(f"source.parents must have one entry a cell ({len(cells)})")

    def freeze(self) -> None:
        """Make every array read-only."""
        for array in (*self.arrays(), self.weld, *(source.parents for source in (self, *self.lower))):
            if isinstance(array, np.ndarray):
                frozen(array)


class Group(NamedTuple):
    """A named part of a mesh: a physical group, an element or node set, or a boundary marker.

    Attributes
    ----------
    vertices
        (v,) ascending: a node set's nodes, or else every node of the group's elements.
    cells
        (c,) its rows of the complex's `cells`, ascending. A boundary or a node set has none.
    lower
        The simplices of its elements of lower dimension, such as a boundary's: one array a size, largest first.
    sources
        The elements behind each of `lower`.
    number
        What the file calls it, in a format that numbers its groups.
    """

    vertices: Ints
    cells: Ints = frozen(np.empty(0, np.int64))
    lower: tuple[Ints, ...] = ()
    sources: tuple[Source, ...] = ()
    number: int | None = None

    def check(self, n_cells: int, n_vertices: int) -> None:
        """Refuse a group that cannot be part of a complex of this size."""
        _check_range(self.vertices, n_vertices, "a group's vertices")
        _check_range(self.cells, n_cells, "a group's cells")
        if len(self.sources) != len(self.lower):
            raise InputError("a group must have one source for each size of lower simplex")
        for simplices, source in zip(self.lower, self.sources, strict=True):
            _check_range(simplices, n_vertices, "a group's simplices", ndim=2)
            source.check([simplices], n_vertices)

    def freeze(self) -> None:
        """Make every array read-only."""
        for array in (self.vertices, self.cells, *self.lower):
            frozen(array)
        for source in self.sources:
            source.freeze()


def _check_range(indices: Ints, count: int, name: str, ndim: int = 1) -> None:
    if not isinstance(indices, np.ndarray) or indices.dtype.kind not in "iu" or indices.ndim != ndim:
        raise InputError(f"{name} must be an integer array with {ndim} axes")
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise InputError(f"{name} must lie between 0 and {count - 1}")
