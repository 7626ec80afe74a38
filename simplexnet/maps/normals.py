"""How a map's Jacobian turns normals."""

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array, Floats

# A Jacobian is singular if its determinant is under this share of what its other stretches allow.
_SINGULAR = 1e-9


def completed(jacobians: Floats) -> Floats:
    """(n, 3, 3) invertible frames for (n, m, D) Jacobians, with m and D up to 3.

    A map of a surface or plane says nothing about the direction across it, so that turns with the
    normal. Where the Jacobian is NaN, or flattens more than one direction, the frame is the identity.
    """
    frames = np.zeros((len(jacobians), 3, 3))
    frames[:, : jacobians.shape[1], : jacobians.shape[2]] = np.nan_to_num(jacobians)
    cofactors = np.cross(frames[:, [1, 2, 0]], frames[:, [2, 0, 1]])
    length, area = (np.linalg.norm(matrices, axis=(1, 2)) for matrices in (frames, cofactors))
    collapsed = area <= _SINGULAR * length**2
    flat = ~collapsed & (np.abs((frames[:, 0] * cofactors[:, 0]).sum(axis=1)) <= _SINGULAR * area * length)
    frames[flat] += cofactors[flat] / np.sqrt(area[flat])[:, None, None]
    frames[collapsed] = np.eye(3)
    return frames


def turned_normals(normals: Array, jacobians: Floats) -> Floats:
    """(n, 3) unit normals after the map: the inverse transpose of each Jacobian, applied to each normal."""
    return unit(np.linalg.solve(completed(jacobians).mT, normals[..., None].astype(np.float64))[..., 0])


def is_normals(name: str, field: Array) -> bool:
    """Whether a point field holds normals: three columns called "normals" or "normal", in any case."""
    return name.lower() in ("normals", "normal") and field.shape[1:] == (3,) and field.dtype.kind == "f"
