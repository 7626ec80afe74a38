"""The inverse of a one-to-one map: the same cells, with points and values swapped."""

import numpy as np

from simplexnet._base.errors import InputError
from simplexnet.geometry.charts import build_charts
from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.plmap import PLMap

SHOWN = 10


def inverse(f: PLMap) -> PLMap:
    """The exact inverse of `f`, defined on its image.

    Parameters
    ----------
    f
        A one-to-one map of a curve, a surface or a volume. It may reverse orientation.

    Returns
    -------
    PLMap
        It keeps `f.outside`. Its error is zero: it stands for the inverse of `f` itself, even where `f`
        approximates another map.

    Raises
    ------
    InputError
        If the images of cells collapse or overlap. The message names the cells.
    """
    K, outputs = f.domain, f.values.shape[1]
    if outputs < K.dim:
        raise InputError(
            f"the map has no inverse: every cell collapses, since cells of dimension {K.dim} "
            f"do not fit in {outputs} coordinates"
        )
    image = K.with_points(f.values)
    collapsed = np.flatnonzero(f.locator.usable & ~build_charts(image).usable)
    if len(collapsed):
        named = ", ".join(map(str, collapsed[:SHOWN])) + (", ..." if len(collapsed) > SHOWN else "")
        raise InputError(f"the map has no inverse: {len(collapsed):,} of its cells collapse (cells {named})")
    backward = PLMap(image, K.points, f.outside)
    # Images that come close without touching leave the map one-to-one, so there is no tolerance here.
    if len((found := conflicts(backward, tolerance=0)).cells):
        raise InputError(f"the map has no inverse: in its image, {found.describe()}")
    return backward
