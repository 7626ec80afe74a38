"""How a map stretches each cell."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from simplexnet._base.checks import Floats

if TYPE_CHECKING:
    from simplexnet.maps.plmap import PLMap


def stretches(f: PLMap) -> dict[str, Floats]:
    """The volume change and principal stretches of each cell, ready for `K.with_data(cell_data=...)`.

    Parameters
    ----------
    f
        The map. Its domain may be a curve, a surface or a volume.

    Returns
    -------
    dict
        ``"volume_change"``, (k,): the length, area or volume of each cell's image over its own. Where cells
        fill the space on both sides it is the Jacobian's determinant, negative for a cell turned inside out.
        ``"principal_stretches"``, (k, d): the singular values of the Jacobian along the cell, largest first.
        Both are NaN for a cell of zero measure.
    """
    K, usable = f.domain, f.locator.usable
    gradients = f.gradients[usable]  # (usable, m, D), zero across a cell
    singular = np.linalg.svd(gradients, compute_uv=False)[:, : K.dim]
    principal = np.full((len(K.cells), K.dim), np.nan)
    principal[usable] = np.pad(singular, ((0, 0), (0, K.dim - singular.shape[1])))
    change = principal.prod(axis=1)
    if gradients.shape[1:] == (K.dim, K.dim):
        change[usable] = np.linalg.det(gradients)
    return {"volume_change": change, "principal_stretches": principal}
