"""The map between two poses of one mesh."""

from typing import Any

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.maps.fields import nodal_map
from simplexnet.topology.complex import Complex


def deformation(
    rest: Complex, deformed: Complex, outside: str = "raise", *, linear: bool = False, tolerance: float | None = None
) -> Any:
    """The map that sends each point of `rest` to its place in `deformed`, exactly, through the file's own elements.

    The poses must share their vertex numbering and elements. Both take the rest pose's split into
    simplices and its weld, except that vertices which the deformed pose pulls apart stay apart. The
    map is planar only if both poses are.

    Parameters
    ----------
    rest, deformed
        Two poses of one mesh. A point cloud with the same vertices may stand for `deformed`.
    outside, tolerance
        As for `PLMap`.
    linear
        Use the split into simplices. The map's error is then its distance from what the elements give.

    Returns
    -------
    PLMap or ElementMap
        A `PLMap` on simplices and on polygons.
    """
    return nodal_map(*paired_poses(rest, deformed), linear, outside=outside, tolerance=tolerance)


def paired_poses(rest: Complex, deformed: Complex) -> tuple[Complex, Floats]:
    """The rest pose, and where each of its vertices goes, in one space."""
    for name, pose in (("rest", rest), ("deformed", deformed)):
        if not isinstance(pose, Complex):
            raise InputError(f"{name} must be a Complex, not {type(pose).__name__}; PLMap takes an array of values")
    if _numbered_apart(rest, deformed):
        domain, values = _welded_pair(rest, deformed)
    else:
        _check_correspondence(rest, deformed)
        domain, values = rest, deformed.points
    ambient = max(rest.ambient_dim, deformed.ambient_dim)
    if domain.ambient_dim < ambient:
        domain = domain.with_points(in_space(domain.points, ambient))
    return domain, in_space(values, ambient)


def _numbered_apart(rest: Complex, deformed: Complex) -> bool:
    """Whether a weld has given a pose vertex numbers that the other may not share."""
    welded = [K.source is not None and K.source.weld is not None for K in (rest, deformed)]
    if not any(welded) or deformed.dim == 0:
        return False
    return all(welded) or rest.n_vertices != deformed.n_vertices or not _same_cells(rest, deformed)


def _distinct(rows: Ints) -> Ints:
    return np.unique(np.sort(rows), axis=0)


def _same_cells(a: Complex, b: Complex) -> bool:
    return np.array_equal(a.cells, b.cells) or (
        a.dim == b.dim and np.array_equal(a.simplices(a.dim), b.simplices(b.dim))
    )


def _elements(K: Complex) -> dict[int, Ints]:
    """The elements before any split, by their number of nodes."""
    blocks = [K.cells] if K.source is None else [block.nodes for block in K.source.blocks]
    sizes = sorted({block.shape[1] for block in blocks})
    return {size: np.concatenate([block for block in blocks if block.shape[1] == size]) for size in sizes}


def _refuse(how: str) -> InputError:
    return InputError(f"the poses do not correspond: {how}")


def _check_correspondence(rest: Complex, deformed: Complex) -> None:
    if rest.n_vertices != deformed.n_vertices:
        raise _refuse(f"the rest pose has {rest.n_vertices:,} vertices and the deformed pose {deformed.n_vertices:,}")
    if deformed.dim == 0 or _same_cells(rest, deformed):
        return
    if rest.dim != deformed.dim:
        raise _refuse(f"the rest pose has cells of dimension {rest.dim} and the deformed pose {deformed.dim}")
    ours, theirs = _elements(rest), _elements(deformed)
    for size in sorted(ours.keys() | theirs.keys()):
        a, b = (side.get(size, np.empty((0, size), np.int64)) for side in (ours, theirs))
        if not np.array_equal(a, b):
            a, b = _distinct(a), _distinct(b)
            rows, first, counts = np.unique(np.vstack([a, b]), axis=0, return_index=True, return_counts=True)
            if (lone := counts == 1).any():
                side = "rest" if first[lone.argmax()] < len(a) else "deformed"
                raise _refuse(
                    f"they have {len(a):,} and {len(b):,} elements of {size} vertices, of which {lone.sum():,} are "
                    f"in one pose only, such as {rows[lone.argmax()].tolist()} of the {side} pose (counting from 0)"
                )


def _stored_corners(K: Complex) -> Ints:
    """(elements, 3) the vertex at each corner of each triangle that the file stores."""
    if set(elements := _elements(K)) != {3}:
        raise _refuse("one is a file of separate triangles, and the other has other elements")
    return elements[3] if K.source is None or K.source.weld is None else K.source.weld[elements[3]]


def _welded_pair(rest: Complex, deformed: Complex) -> tuple[Complex, Floats]:
    """Match the poses corner by corner, since each was welded by its own positions."""
    ours, theirs = _stored_corners(rest), _stored_corners(deformed)
    if len(ours) != len(theirs):
        raise _refuse(f"the rest pose has {len(ours):,} triangles and the deformed pose {len(theirs):,}")
    pairs, corners = np.unique(ours * deformed.n_vertices + theirs, return_inverse=True)
    old, new = np.divmod(pairs, deformed.n_vertices)
    # Parts that touch in one pose may come apart in the other, but a reordered file comes apart everywhere.
    if len(pairs) > 1.5 * max(rest.n_vertices, deformed.n_vertices):
        raise _refuse(
            "triangles that meet in one pose do not meet in the other, so the files list them in another order"
        )
    if np.array_equal(old, np.arange(rest.n_vertices)):
        return rest, deformed.points[new]
    cells = corners.reshape(-1, 3)[slice(None) if rest.source is None else rest.source.parents]
    point_data = {name: field[old] for name, field in rest.point_data.items()}
    return Complex(cells, rest.points[old], point_data, rest.cell_data), deformed.points[new]
