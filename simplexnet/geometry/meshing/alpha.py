"""Alpha shapes: the part of a Delaunay triangulation that balls of one radius around the points hold."""

import numpy as np

from simplexnet._base.checks import Array, Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces
from simplexnet.topology.subcomplexes import maximal_simplices, part

TIE = 1 + 1e-9  # Cells on one sphere, as in a grid, go together although their radii round apart.


def alpha_shape(K: Complex, alpha: float) -> Complex:
    """The cells of a Delaunay complex whose circumradius is at most `alpha`."""
    radii = _radii(K.points, K.cells)
    if not (small := radii <= alpha * TIE).any():
        raise InputError(f"alpha={alpha:g} leaves no cell: the smallest circumradius is {radii.min():.6g}")
    return part(K, [K.cells[small]])


def alpha_complex(K: Complex, alpha: float) -> Complex:
    """The simplices of a Delaunay complex that have an empty circumsphere of radius at most `alpha`.

    With their faces, they have the homotopy type of the union of the balls.
    """
    blocks = [K.cells[_radii(K.points, K.cells) <= alpha * TIE]]
    above = K.cells
    for dim in reversed(range(K.dim)):
        simplices, (facets,) = enumerate_faces([above], dim)
        # A sphere that holds a point holds a vertex of a coface. Facet j lacks the j-th corner from the end.
        centres = _centres(K.points, simplices)
        squares = _dot(centres, centres)
        kept = squares <= (alpha * TIE) ** 2
        for facet, vertex in zip(facets.T, above.T[::-1], strict=True):
            reach = K.points[vertex] - K.points[simplices[facet, 0]] - centres[facet]
            kept[facet[_dot(reach, reach) * TIE < squares[facet]]] = False
        blocks.append(simplices[kept])
        above = simplices
    return part(K, maximal_simplices(part(K, blocks)))


def _radii(points: Floats, simplices: Ints) -> Floats:
    return np.nan_to_num(np.linalg.norm(_centres(points, simplices), axis=1), nan=np.inf)


def _centres(points: Floats, simplices: Ints) -> Floats:
    """(s, D) each simplex's circumcentre within its own plane, as an offset from its first corner."""
    origins = points[simplices[:, 0]]
    centres = np.zeros_like(origins)
    normals: list[Floats] = []
    with np.errstate(all="ignore"):  # A flat simplex has no centre.
        for corner in simplices.T[1:]:
            # Moving at right angles to the corners so far keeps the centre equally far from them.
            normal = edge = points[corner] - origins
            for earlier in normals:
                normal = normal - earlier * _dot(normal, earlier)[:, None]
            height = np.linalg.norm(normal, axis=1, keepdims=True)
            normals.append(normal / height)
            centres += normals[-1] * _dot(edge / 2 - centres, edge)[:, None] / height
    return centres


def _dot(one: Array, other: Array) -> Floats:
    return np.einsum("ij,ij->i", one, other)
