"""From the elements that a file stores to a simplicial complex."""

import functools

import numpy as np

from simplexnet._base.arrays import ranges, read_only
from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.jit import size
from simplexnet._base.threads import run_blocks
from simplexnet.geometry.elements.split import corners, split
from simplexnet.geometry.elements.table import CORNERS, shape_of
from simplexnet.io.mesh import assemble_kernels as kernels
from simplexnet.io.mesh.groups import TAGS, nodes_of
from simplexnet.io.mesh.raw import RawMesh, counted, distinct, join, rows_of, top_dimension
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces
from simplexnet.topology.source import Block, Group, Source

# Vertices this close, as a share of the mesh's extent, are one vertex in STL, glTF and partitioned meshes.
WELD_TOLERANCE = 1e-8


def assemble(mesh: RawMesh, dim: int | None = None, welded: bool = False) -> Complex:
    """Split the elements of top dimension, weld triangles if asked, and count each cell once."""
    if not mesh.blocks:  # Each point of a cloud is a cell.
        mesh = mesh._replace(blocks=(Block("vertex", np.arange(len(mesh.points))[:, None]),), cell_data={})
    top = top_dimension(mesh.blocks)
    spans = [(block, rows) for block, rows in mesh.spans() if shape_of(block.kind).dim == top]
    blocks = tuple(block for block, _ in spans)
    mesh, every_cell, owners = _split(mesh, blocks)
    if mesh.places is not None and len(blocks) > 1:
        order = np.argsort(join([mesh.places[rows] for _, rows in spans])[owners], kind="stable")
        every_cell, owners = every_cell[order], owners[order]

    points, point_data, weld = mesh.points, mesh.point_data, None
    if welded and top == 2:
        weld, kept = weld_points(points)
        points, point_data, every_cell = points[kept], rows_of(point_data, kept), weld[every_cell]
    keep = _distinct(every_cell)
    cells, parents = every_cell[keep], owners[keep]
    if not len(cells):
        raise InputError("every one of its cells repeats a vertex")
    if len(cells) < len(owners):
        gone = len(distinct(owners)) - len(distinct(parents))
        mesh = mesh.without(*counted(gone, "repeated or collapsed element(s)"))

    bound = on_boundary(mesh)
    lower: tuple[Ints, ...] = ()
    sources: tuple[Source, ...] = ()
    if len(mesh.blocks) > len(blocks):
        lower, sources = _lower(mesh, np.flatnonzero(~bound & (mesh.dims < top)), weld)
        mesh = mesh.without(*_lower_losses(mesh, top, bound))
    cell_data = {name: join([field[rows] for _, rows in spans]) for name, field in mesh.cell_data.items()}
    if len(blocks) > 1 or cells.shape != blocks[0].nodes.shape:  # Otherwise each element is one cell.
        cell_data = rows_of(cell_data, parents)
    return Complex.trusted(
        cells,
        _columns(points, dim, top),
        lower=lower,
        point_data=point_data,
        cell_data=cell_data,
        source=Source(blocks, parents, weld, sources, mesh.polygons, mesh.origin),
        groups=functools.partial(_groups, mesh, every_cell, owners, keep, bound)
        if mesh.groups and weld is None
        else {},
    )


def _split(mesh: RawMesh, blocks: tuple[Block, ...]) -> tuple[RawMesh, Ints, Ints]:
    """The mesh with any vertices that polyhedra need, the simplices of some blocks, and the element of each."""
    simplices, parents, centres = [], [], []
    first, vertices = 0, len(mesh.points)
    for block in blocks:
        if block.kind == "polygon" or shape_of(block.kind).name in CORNERS:
            pieces, own = split(block, mesh.points)
        else:
            from simplexnet.geometry.elements.polyhedra import split_polyhedra

            pieces, own, added = split_polyhedra(block, mesh.points, vertices)
            centres.append(added)
            vertices += len(added.nodes)
        simplices.append(pieces)
        parents.append(own + first if first else own)
        first += len(block.nodes)
    if vertices > len(mesh.points):
        points, *fields = (join([f, *(c.of(f) for c in centres)]) for f in (mesh.points, *mesh.point_data.values()))
        mesh = mesh._replace(points=points, point_data=dict(zip(mesh.point_data, fields, strict=True)))
    return mesh, join(simplices), join(parents)


def on_boundary(mesh: RawMesh) -> Array:
    """(elements,) whether each lies on one of higher dimension, as a boundary element does."""
    bound, n, top = np.zeros(mesh.n_elements, bool), len(mesh.points), top_dimension(mesh.blocks)
    for block, rows in mesh.spans():
        if (dim := shape_of(block.kind).dim) < top:
            lower = read_only(corners(block))
            head, following = np.full(n, -1), np.empty(len(lower), np.int64)
            kernels.file_rows(lower, np.bincount(lower.ravel(), minlength=n), head, following)
            for other in mesh.blocks:
                if shape_of(other.kind).dim > dim:
                    kernels.mark_faces(read_only(other.nodes), lower, head, following, bound[rows])
            if dim == 0 and bound[rows].any():  # A mesher that marks corners marks the centres of its circles too.
                bound[rows] = True
    return bound


def _lower(
    mesh: RawMesh, rows: Ints, weld: Ints | None = None, bound: Array | None = None
) -> tuple[tuple[Ints, ...], tuple[Source, ...]]:
    """The simplices of some elements of lower dimension, one array a size, and the source of each array."""
    chosen, simplices, sources = list(mesh.blocks_of(rows)), [], []
    for dim in sorted({shape_of(block.kind).dim for block, _ in chosen}, reverse=True):
        alike = [(block, own) for block, own in chosen if shape_of(block.kind).dim == dim]
        rings = tuple(block if bound is None or dim != 2 else _as_faces(block, bound[own]) for block, own in alike)
        _, cells, parents = _split(mesh, rings)
        cells = cells if weld is None else weld[cells]
        if len(parents := parents[keep := _distinct(cells)]):
            simplices.append(cells[keep])
            sources.append(Source(tuple(block for block, _ in alike), parents, weld, polygons=mesh.polygons))
    return tuple(simplices), tuple(sources)


def _as_faces(block: Block, bound: Array) -> Block:
    """Polygons that start at their lowest vertex where they bound a solid, so that they split as its faces do."""
    rings = corners(block)
    if rings.shape[1] == 3:
        return block
    turns = (rings.argmin(axis=1) * bound)[:, None] + np.arange(rings.shape[1])
    return Block("polygon", np.take_along_axis(rings, turns % rings.shape[1], axis=1))


def _lower_losses(mesh: RawMesh, top: int, bound: Array) -> list[str]:
    """In words, what a complex lacks of the elements of lower dimension."""
    unnamed, lower = bound.copy(), mesh.dims < top
    for group in mesh.groups.values():
        unnamed[group.elements] = False
    names = [name for name, field in mesh.cell_data.items() if name not in TAGS and field.dtype.kind in "fiub"]
    on_lower = [name for name in names if np.nan_to_num(mesh.cell_data[name][lower]).any()]
    words = counted(int(unnamed.sum()), "boundary element(s) in no group")
    return words + [f"the cell field {name!r} on elements of lower dimension" for name in on_lower]


def _groups(mesh: RawMesh, every_cell: Ints, owners: Ints, keep: Array | slice, bound: Array) -> dict[str, Group]:
    """The groups of a complex that was made by keeping some of the cells of the elements `owners`."""
    is_top, cells = mesh.dims == every_cell.shape[1] - 1, np.arange(len(owners))
    if not isinstance(keep, slice):  # A repeat stands for the cell that was kept.
        (same,) = enumerate_faces([every_cell], every_cell.shape[1] - 1).of_blocks
        kept = np.full(len(owners), -1)
        kept[same[keep, 0]] = np.arange(keep.sum())
        cells = kept[same[:, 0]]
    by_owner, among_top = cells[np.argsort(owners, kind="stable")], np.cumsum(is_top) - 1
    sizes = np.bincount(owners, minlength=is_top.sum())
    starts, groups = np.cumsum(sizes) - sizes, {}
    for name, members in mesh.groups.items():
        top = among_top[members.elements[is_top[members.elements]]]
        own = distinct(by_owner[ranges(starts[top], sizes[top])])
        lower, sources = _lower(mesh, members.elements[~is_top[members.elements]], bound=bound)
        groups[name] = Group(nodes_of(mesh, members), own[own >= 0], lower, sources, members.number)
    return groups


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


def _columns(points: Floats, dim: int | None, cell_dim: int) -> Floats:
    """The first `dim` coordinates; by default all three, or two if the third is zero everywhere."""
    if dim is None:
        dim = 3 if cell_dim == 3 or points[0, 2] or points[:, 2].any() else 2
    elif dim not in (1, 2, 3):
        raise InputError(f"dim must be 1, 2 or 3, not {dim!r}")
    elif dim < cell_dim or points[:, dim:].any():
        raise InputError(f"it does not lie in its first {dim} coordinates, so dim={dim} would flatten it")
    return np.ascontiguousarray(points[:, : int(dim)])
