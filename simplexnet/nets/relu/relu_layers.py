"""The weights of a network of affine layers and ReLU that equals a piecewise-linear map.

Each output is the upper envelope of one concave piece a cell:

    f(x) = max over cells T of  l_T(x) - sum over corners i of  C_Ti * relu(-weight_Ti(x))

On T the piece is `l_T`, the map's own affine formula there. Elsewhere it must stay under f. A point lies
within `sum e_i * relu(-weight_i)` of T, where `e_i` is the longest edge at corner i, and `l_T - f` grows with
that distance no faster than `|grad l_T| + L`, where L is a Lipschitz constant of f. That gives C.

This has the size of a sum of hat functions, but its rounding follows the map's slopes, while a hat's is the
values' extent over the cell's height. So it stays exact on graded meshes and slivers.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.locate.index import parts_of
from simplexnet.geometry.locate.overlay import rim
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.plmap import PLMap
from simplexnet.nets.relu.steepness import Steepness, steepness

ACCURACY = 1e-9  # of the values' extent
SAFETY = 1.5  # C is this much above what the argument needs, which makes up for the margins of the walls
# A cell lower than these shares of the diagonal and of its own length has walls that rounding would blur.
# It gets no piece, and its neighbours reach across it.
THIN_OF_DIAGONAL, THIN_OF_LENGTH = 1e-11, 1e-3
OTHER_FORMS = 'Use form="routed" or "two-layer".'


class Affine(NamedTuple):
    """The layer `x -> weight @ x + bias`. A ReLU follows each but the last."""

    name: str
    weight: sparse.csr_array  # (width, width of the layer before)
    bias: Floats  # (width,)


def relu_layers(f: PLMap, precision: float) -> list[Affine]:
    """The layers of `f`, for arithmetic whose machine epsilon is `precision`."""
    K, locator = f.domain, f.locator
    if K.dim != K.ambient_dim:
        raise InputError(
            f'form="relu" needs cells that fill their space, not of dimension {K.dim} in {K.ambient_dim}D. '
            + OTHER_FORMS
        )
    if len(parts_of(f.index)) > 1:
        raise InputError(
            f'form="relu" needs cells that fill their space, and this mesh has free beams or shells. {OTHER_FORMS}'
        )
    if len((found := conflicts(f)).cells):
        raise InputError(f"a ReLU network is continuous, and this map is not: {found.describe()}. {OTHER_FORMS}")
    lower, upper = locator.bounds
    diagonal = float(np.linalg.norm(upper - lower))
    cells, thickness = _solid_cells(f, diagonal)
    vertices = K.cells[cells]
    points, welded = np.unique(K.points, axis=0, return_inverse=True)  # Their values are known to agree.
    owners, opposite = rim(points, welded.ravel()[vertices])
    values = f.values[vertices]  # (k, D + 1, m)
    least = values.min(axis=(0, 1))
    bound = steepness(f, cells, cells[owners], opposite)
    _check_slope(bound, diagonal, float(np.linalg.norm(values.max(axis=(0, 1)) - least)))

    # Each wall stands back by the rounding of its own sum, so that no point of a cell is ever penalised,
    # and on the boundary by the rounding of the coordinates too.
    normals = locator.charts.gradients(cells)  # (k, D + 1, D)
    margins = 2 * precision * np.abs(normals) @ (upper - lower)
    slack = locator.rounding * precision / np.finfo(np.float64).eps + thickness
    margins[owners, opposite] += slack * np.linalg.norm(normals[owners, opposite], axis=1)
    corners = K.points[vertices]  # (k, D + 1, D)
    return [
        Affine("shift", sparse.eye_array(K.dim, format="csr"), -lower),
        _walls(corners - lower, normals, margins),
        *_envelope(_pieces(corners, lower, values - least, bound.slope), least),
    ]


def _solid_cells(f: PLMap, diagonal: float) -> tuple[Ints, float]:
    """The cells that get a piece, and the greatest height among those that are too thin for one."""
    usable = np.flatnonzero(f.locator.usable)
    heights = 1 / np.linalg.norm(f.locator.charts.gradients(usable), axis=2).max(axis=1)
    lengths = np.ptp(f.domain.points[f.domain.cells[usable]], axis=1).max(axis=1)
    thin = heights < np.minimum(THIN_OF_DIAGONAL * diagonal, THIN_OF_LENGTH * lengths)
    if thin.all():
        raise InputError(f'every cell is too thin for form="relu". {OTHER_FORMS}')
    return usable[~thin], float(heights[thin].max(initial=0.0))


def _check_slope(bound: Steepness, diagonal: float, extent: float) -> None:
    """Refuse a slope that would magnify the rounding of an affine layer beyond `ACCURACY`."""
    if bound.slope * diagonal * np.finfo(np.float64).eps > ACCURACY * extent:
        where = "in cell {}" if len(bound.cells) == 1 else "between cells {} and {}"
        raise InputError(
            f"the map all but jumps {where.format(*bound.cells)}: at a slope of {bound.slope:.3g}, "
            f"affine layers cannot stay exact. {OTHER_FORMS}"
        )


def _rows(columns: Ints, weights: Floats, inputs: int) -> sparse.csr_array:
    """The matrix whose rows hold `weights`, (..., fan), in `columns`, which broadcast to that shape."""
    fan = weights.shape[-1]
    parts = weights.ravel(), np.broadcast_to(columns, weights.shape).ravel(), np.arange(0, weights.size + 1, fan)
    matrix = sparse.csr_array(parts, shape=(weights.size // fan, inputs), copy=True)
    matrix.eliminate_zeros()
    return matrix


def _walls(corners: Floats, normals: Floats, margins: Floats) -> Affine:
    """The position itself, then how far each barycentric weight of each cell is below zero."""
    dim = corners.shape[2]
    levels = np.einsum("kid,kjd->kij", normals, corners).min(axis=2) - margins
    weights = np.vstack([np.eye(dim), -normals.reshape(-1, dim)])
    return Affine("walls", _rows(np.arange(dim), weights, dim), np.r_[np.zeros(dim), levels.ravel()])


def _pieces(corners: Floats, origin: Floats, values: Floats, lipschitz: float) -> Affine:
    """One unit for each cell and output, with the outputs of a cell side by side."""
    count, _, dim = corners.shape
    # Unlike a product with the inverse, this reproduces the corners' values even in a sliver.
    gradients = np.linalg.solve(corners[:, 1:] - corners[:, :1], values[:, 1:] - values[:, :1]).mT  # (k, m, D)
    longest = np.linalg.norm(corners[:, :, None] - corners[:, None], axis=3).max(axis=2)  # (k, D + 1)
    penalties = SAFETY * (lipschitz + np.linalg.norm(gradients, axis=2, keepdims=True)) * longest[:, None]
    own_walls = dim + np.arange(longest.size).reshape(longest.shape)
    columns = np.hstack([np.broadcast_to(np.arange(dim), (count, dim)), own_walls])
    weight = _rows(columns[:, None], np.concatenate([gradients, -penalties], axis=2), dim + longest.size)
    bias = values[:, 0] - np.einsum("kmd,kd->km", gradients, corners[:, 0] - origin)
    return Affine("pieces", weight, bias.ravel())


def _envelope(pieces: Affine, least: Floats) -> list[Affine]:
    """`pieces`, a tournament that halves them by max(a, b) = relu(a) + relu(b - a), and the output."""
    layers, outputs = [pieces], len(least)
    rivals = sparse.eye_array(len(pieces.bias), format="csr")  # each is a sum of units of the last layer
    while (count := rivals.shape[0]) > outputs:
        matches = count // outputs // 2 * outputs
        stay = count - matches
        weight = sparse.vstack([rivals[:stay], rivals[stay:] - rivals[:matches]], format="csr")
        layers.append(Affine(f"max {len(layers)}", weight, np.zeros(count)))
        rivals = sparse.hstack([sparse.eye_array(stay), sparse.eye_array(stay, matches)], format="csr")
    return [*layers, Affine("output", rivals, least)]
