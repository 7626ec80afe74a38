"""The one face enumeration."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.arrays import aligned, read_only
from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import LimitError
from simplexnet._base.jit import Kernel, size
from simplexnet._base.threads import run_blocks
from simplexnet.topology import faces_kernels as kernels

MAX_FACES = 500_000_000  # counted with repeats; each takes 24 bytes while they are sorted
MAX_CORNERS = 50_000_000  # of one simplex's faces of one dimension; a simplex with up to 24 corners has fewer
BLOCK = 1 << 16  # faces a call of a kernel


class Faces(NamedTuple):
    """The distinct faces of one dimension, and where each simplex's faces are among them."""

    simplices: Ints  # (f, dim + 1); each row ascends, and the rows are in lexicographic order
    of_blocks: tuple[Ints, ...]  # for each block, (rows, subsets): see `corner_subsets`


def corner_subsets(corners: int, count: int) -> Ints:
    """(subsets, count) the ways to choose `count` of a simplex's corners, in lexicographic order."""
    subsets = itertools.combinations(range(corners), count)
    return np.fromiter(itertools.chain.from_iterable(subsets), np.int64).reshape(-1, count)


def permutation_signs(rows: Ints) -> Ints:
    """(rows,) 1 where an even permutation sorts the row, and -1 where an odd one does."""
    odd = np.zeros(len(rows), bool)
    for first, second in itertools.combinations(rows.T, 2):
        odd ^= first > second
    return np.where(odd, -1, 1)


def flipped(simplices: Ints, where: np.ndarray) -> Ints:
    """A copy of `simplices` with the orientation reversed in the rows `where`."""
    result = simplices.copy()
    result[where, -2:] = simplices[where, -2:][..., ::-1]
    return result


def check_face_counts(blocks: Sequence[Ints], dims: Iterable[int] | None = None) -> None:
    """Refuse simplices with too many faces in one of `dims`, or by default in any dimension."""
    corners = max((block.shape[1] for block in blocks if len(block)), default=0)
    for dim in range(corners) if dims is None else dims:
        count = sum(len(block) * math.comb(block.shape[1], dim + 1) for block in blocks)
        limit = MAX_FACES * 4 // max(dim + 1, 4)  # Faces with more than four corners take more room.
        if count > limit:
            raise LimitError(
                f"the cells have {count:,} faces of dimension {dim} between them, over the limit of {limit:,}"
            )
        if (each := math.comb(corners, dim + 1)) * (dim + 1) > MAX_CORNERS:
            raise LimitError(
                f"a simplex with {corners} corners has {each:,} faces of dimension {dim}, "
                f"over the limit of {MAX_CORNERS // (dim + 1):,}"
            )


def enumerate_faces(blocks: Sequence[Ints], dim: int) -> Faces:
    """The faces of dimension `dim` of the simplices in `blocks`, each an array with one simplex a row."""
    shapes = [(len(block), math.comb(block.shape[1], dim + 1)) for block in blocks]
    edges = [0, *itertools.accumulate(map(math.prod, shapes))]
    check_face_counts(blocks, [dim])
    if edges[-1] == 0:
        return Faces(np.empty((0, dim + 1), np.int64), tuple(np.empty(shape, np.int64) for shape in shapes))
    blocks = [read_only(block, np.int64) for block in blocks]
    n = max(int(block.max(initial=0)) for block in blocks) + 1
    if n > 16 * sum(block.size for block in blocks):  # A table with a row for each index would be mostly empty.
        used = np.unique(np.concatenate([block.ravel() for block in blocks]))
        found = enumerate_faces([np.searchsorted(used, block) for block in blocks], dim)
        return Faces(used[found.simplices], found.of_blocks)
    if dim == 0:
        return _vertices(blocks, n)
    spans = list(itertools.starmap(slice, itertools.pairwise(edges)))
    simplices, ranks = _sort_faces(blocks, spans, dim + 1, n)
    return Faces(simplices, tuple(ranks[s].reshape(shape) for s, shape in zip(spans, shapes, strict=True)))


def facets_of(blocks: Sequence[Ints], simplices: Ints) -> tuple[Ints, Ints]:
    """The facets of `simplices`, joined by the simplices of that size in `blocks`.

    Returns them as (f, corners - 1) sorted rows, and the (simplices, corners) index among them of each
    simplex's facets, in the order of `corner_subsets`.
    """
    width = simplices.shape[1] - 1
    found = enumerate_faces([simplices, *(block for block in blocks if block.shape[1] == width)], width - 1)
    return found.simplices, found.of_blocks[0]


def level_below(blocks: Sequence[Ints], simplices: Ints) -> tuple[Ints, Ints]:
    """`facets_of`, with column j for the facet opposite corner j."""
    below, facets = facets_of(blocks, simplices)
    return below, np.ascontiguousarray(facets[:, ::-1])


def _vertices(blocks: Sequence[Ints], n: int) -> Faces:
    used = np.zeros(n, bool)
    for block in blocks:
        used[block.ravel()] = True
    if not used.all():
        numbers = np.cumsum(used) - 1
        blocks = [numbers[block] for block in blocks]
    return Faces(np.flatnonzero(used)[:, None], tuple(blocks))


def _sort_faces(blocks: Sequence[Ints], spans: list[slice], width: int, n: int) -> tuple[Ints, Ints]:
    """The distinct faces with `width` corners, and each face's rank among them.

    Faces that share a prefix form a bucket. Each round sorts the buckets by as many further vertices as
    fit in one integer, which is usually all of them.
    """
    bits = (n - 1).bit_length() or 1
    buckets, keys = (aligned((spans[-1].stop,), np.int64) for _ in range(2))
    places, ranks = aligned((2, len(keys)), np.int32)

    def over_faces(kernel: Kernel, settings: tuple[Any, ...], slots: list[Array], *shared: Array) -> None:
        for block, span in zip(blocks, spans, strict=True):
            if span.stop > span.start:
                subsets = corner_subsets(block.shape[1], width)
                rows = [array[span].reshape(len(block), -1) for array in slots]
                _by_rows(kernel, block, (subsets, size(width), *settings), rows, *shared)

    over_faces(kernels.least_vertices, (), [buckets])
    prefixes = np.arange(n)[:, None].copy()
    while (first := prefixes.shape[1]) < width:
        stop = min(width, first + 63 // bits)
        starts = np.zeros(len(prefixes) + 1, np.int32)
        kernels.arrive(buckets, starts[1:], places)
        np.cumsum(starts, out=starts)
        over_faces(kernels.pack_keys, (first, stop, bits, starts), [buckets, places], keys)
        prefixes, firsts = _distinct(prefixes, starts, keys, bits, stop, ranks)
        _by_rows(kernels.number_slots, places, (firsts, ranks), [buckets])
    return prefixes, buckets


def _by_rows(kernel: Kernel, rows: Array, settings: tuple[Any, ...], beside: list[Array], *shared: Array) -> None:
    """Call a kernel on blocks of `rows`, and of the arrays `beside` them."""
    step = BLOCK * len(rows) // beside[0].size + 1
    run_blocks(lambda a, b: kernel(rows[a:b], *settings, *(array[a:b] for array in beside), *shared), len(rows), step)


def _distinct(prefixes: Ints, starts: Array, keys: Ints, bits: int, width: int, ranks: Array) -> tuple[Ints, Array]:
    """The prefixes lengthened by each of their distinct keys, and the first row that each gives. Fills in `ranks`."""
    firsts, step = np.zeros_like(starts), BLOCK * len(prefixes) // len(keys) + 1

    def rank(a: int, b: int) -> None:
        work = np.empty((3, 4 << int(np.diff(starts[a : b + 1]).max()).bit_length()), np.int64)
        kernels.rank_keys(keys, starts[a : b + 1], work, ranks, firsts[a + 1 : b + 1])

    def unpack(a: int, b: int) -> None:
        kernels.unpack_keys(prefixes[a:b], starts[a:b], firsts[a : b + 1], keys, bits, size(width), longer)

    run_blocks(rank, len(prefixes), step)
    longer = aligned((int(np.cumsum(firsts, out=firsts)[-1]), width), np.int64)
    run_blocks(unpack, len(prefixes), step)
    return longer, firsts
