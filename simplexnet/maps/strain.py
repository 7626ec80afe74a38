"""How a piecewise-linear map stretches each cell."""

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet.geometry.locate.locator import Locator


def cell_gradients(locator: Locator, values: Floats) -> Floats:
    """(k, m, D) the derivative in each cell of the map with these vertex values; NaN in a cell of zero measure."""
    cells = locator.nodes
    slopes = locator.charts.gradients(np.arange(len(cells)))[:, 1:]
    slopes[~locator.usable] = np.nan
    return (values[cells[:, 1:]] - values[cells[:, :1]]).mT @ slopes


def stretches(gradients: Floats, dim: int) -> dict[str, Floats]:
    """The volume change and principal stretches of cells of dimension `dim`, from their (k, m, D) gradients."""
    usable = ~np.isnan(gradients).any(axis=(1, 2))
    singular = np.linalg.svd(gradients[usable], compute_uv=False)[:, :dim]
    principal = np.full((len(gradients), dim), np.nan)
    principal[usable] = np.pad(singular, ((0, 0), (0, dim - singular.shape[1])))
    change = principal.prod(axis=1)
    if gradients.shape[1:] == (dim, dim):
        change[usable] = np.linalg.det(gradients[usable])
    return {"volume_change": change, "principal_stretches": principal}
