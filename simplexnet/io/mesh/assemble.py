"""From the elements that a file stores to a simplicial complex, and back."""

import numpy as np

from simplexnet._base.arrays import in_space, read_only
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements.split import corners, split
from simplexnet.geometry.elements.table import SIMPLEX_KINDS, shape_of
from simplexnet.io.mesh import assemble_kernels as kernels
from simplexnet.io.mesh.raw import RawMesh, join, rows_of, top_dimension
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces
from simplexnet.topology.source import Block, Source
from simplexnet.topology.subcomplexes import maximal_simplices

# Vertices this close, as a share of the mesh's extent, are one vertex in STL and glTF.
WELD_TOLERANCE = 1e-8


def assemble(mesh: RawMesh, dim: int | None = None, welded: bool = False) -> Complex:
    """Split the elements of top dimension, weld triangles if asked, and count each cell once."""
    top = top_dimension(mesh.blocks)
    if top == 0:
        return _cloud(mesh, dim)
    spans = [(block, rows) for block, rows in mesh.spans() if shape_of(block.kind).dim == top]
    blocks = tuple(block for block, _ in spans)
    pieces = [split(block, mesh.points) for block in blocks]
    firsts = np.cumsum([0, *(len(block.nodes) for block in blocks)])
    cells = join([simplices for simplices, _ in pieces])
    parents = join([own + first if first else own for (_, own), first in zip(pieces, firsts, strict=False)])
    if mesh.places is not None and len(blocks) > 1:
        order = np.argsort(join([mesh.places[rows] for _, rows in spans])[parents], kind="stable")
        cells, parents = cells[order], parents[order]

    points, point_data, weld = mesh.points, mesh.point_data, None
    lower = [_free_simplices(mesh, d) for d in range(top - 1, -1, -1)]
    if welded and top == 2:
        weld, kept = weld_points(points)
        points, point_data = points[kept], rows_of(point_data, kept)
        cells, lower = weld[cells], [weld[block] for block in lower]

    keep = _distinct(cells)
    cells, parents = cells[keep], parents[keep]
    if not len(cells):
        raise InputError("every one of its cells repeats a vertex")
    lower = [block[_distinct(block)] for block in lower if len(block)]
    cell_data = {name: join([field[rows] for _, rows in spans]) for name, field in mesh.cell_data.items()}
    if len(blocks) > 1 or cells.shape != blocks[0].nodes.shape:  # Otherwise each element is one cell.
        cell_data = rows_of(cell_data, parents)
    return Complex.trusted(
        cells,
        _columns(points, dim, top),
        lower=[block for block in lower if len(block)],
        point_data=point_data,
        cell_data=cell_data,
        source=Source(blocks, parents, weld, origin=mesh.origin),
    )


def as_stored(K: Complex) -> RawMesh:
    """The simplices of a complex as elements. Those of lower dimension get zeros for cell data."""
    if K.is_abstract or K.ambient_dim > 3:
        what = "no coordinates" if K.is_abstract else f"{K.ambient_dim} coordinates"
        raise InputError(f"a mesh has up to 3 coordinates, and this complex has {what}; .npz holds any")
    lower = [block for block in maximal_simplices(K)[1:] if len(block)] if K.lower else []
    blocks = tuple(Block(SIMPLEX_KINDS[block.shape[1] - 1], block) for block in (K.cells, *lower))
    extra = sum(map(len, lower))
    cell_data = {name: join([f, np.zeros((extra, *f.shape[1:]), f.dtype)]) for name, f in K.cell_data.items()}
    return RawMesh(in_space(K.points), blocks, dict(K.point_data), cell_data)


def weld_points(points: Floats) -> tuple[Ints, Ints]:
    """The vertex that each point becomes, and the first point of each vertex."""
    low, high = np.array([(column.min(), column.max()) for column in points.T]).T.copy()
    tolerance = max(WELD_TOLERANCE * float((high / 2 - low / 2).max()) * 2, 1e-300)
    table = np.full(1 << (len(points) * 3 // 2 + 1).bit_length(), -1, np.int32 if len(points) < 2**31 else np.int64)
    weld, kept = np.empty((2, len(points)), np.int64)
    count = kernels.weld_points(points, low, tolerance, table, weld, kept)
    return weld, kept[:count]


def _distinct(cells: Ints) -> Array | slice:
    """What selects the first of each set of equal cells, without those that repeat a vertex."""
    keys, keep, corners = np.empty(len(cells), np.int64), np.empty(len(cells), bool), size(cells.shape[1])
    cells = read_only(cells)
    run_blocks(lambda a, b: kernels.hash_cells(cells[a:b], keys[a:b], keep[a:b], corners), len(cells), 1 << 17)
    ascending = np.sort(keys)  # Sorting hashes alone is far quicker than numbering the cells, and few files repeat one.
    if (repeated := ascending[1:] == ascending[:-1]).any():
        suspects = np.flatnonzero(keep & np.isin(keys, ascending[1:][repeated]))
        (numbers,) = enumerate_faces([cells[suspects]], len(corners) - 1).of_blocks
        keep[np.delete(suspects, np.unique(numbers, return_index=True)[1])] = False
    return slice(None) if keep.all() else keep


def _free_simplices(mesh: RawMesh, dim: int) -> Ints:
    """The simplices of the elements of dimension `dim` that bound no element of higher dimension."""
    above = [block for block in mesh.blocks if shape_of(block.kind).dim > dim]
    free = [np.empty((0, dim + 1), np.int64)]
    for block in mesh.blocks:
        if shape_of(block.kind).dim == dim:
            lower, n = corners(block), len(mesh.points)
            head, following = np.full(n, -1), np.empty(len(lower), np.int64)
            kernels.file_rows(lower, np.bincount(lower.ravel(), minlength=n), head, following)
            is_face = np.zeros(len(lower), bool)
            for other in above:
                kernels.mark_faces(other.nodes, lower, head, following, is_face)
            # A mesher that marks corners with vertices marks the centres of its circles too.
            if not (is_face.any() if dim == 0 else is_face.all()):
                free.append(split(Block(block.kind, block.nodes[~is_face]), mesh.points)[0])
    return join(free)


def _cloud(mesh: RawMesh, dim: int | None) -> Complex:
    """A file with no cells but vertices: each of its points is a cell, unless it lists some."""
    cells = mesh.blocks[0].nodes if mesh.blocks else np.arange(len(mesh.points))[:, None]
    keep = _distinct(cells)
    source = Source((Block("vertex", cells),), np.arange(len(cells))[keep], origin=mesh.origin)
    cell_data = rows_of(mesh.cell_data, keep) if mesh.blocks else {}
    points = _columns(mesh.points, dim, 0)
    return Complex.trusted(cells[keep], points, point_data=mesh.point_data, cell_data=cell_data, source=source)


def _columns(points: Floats, dim: int | None, cell_dim: int) -> Floats:
    """The first `dim` coordinates; by default all three, or two if the third is zero everywhere."""
    if dim is None:
        dim = 3 if cell_dim == 3 or points[0, 2] or points[:, 2].any() else 2
    elif dim not in (1, 2, 3):
        raise InputError(f"dim must be 1, 2 or 3, not {dim!r}")
    elif dim < cell_dim or points[:, dim:].any():
        raise InputError(f"it does not lie in its first {dim} coordinates, so dim={dim} would flatten it")
    return np.ascontiguousarray(points[:, : int(dim)])
