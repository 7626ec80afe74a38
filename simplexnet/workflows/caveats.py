"""Where a map made from a file is less than the whole truth about it."""

from typing import Any

import numpy as np

from simplexnet.maps.conflicts import conflicts
from simplexnet.maps.plmap import PLMap


def caveats(f: PLMap) -> dict[str, Any]:
    """Facts for a report: cracks and overlaps, cells of zero measure, and how elements were split."""
    facts: dict[str, Any] = {}
    if len((found := conflicts(f)).cells):
        facts["conflicts"] = f"{found.describe()}. The network gives one cell's value there."
    if flat := int((~f.locator.usable).sum()):
        facts["cells_of_zero_measure"] = flat
    source = f.domain.source
    split = [block for block in source.blocks if block.nodes.shape[1] > f.domain.dim + 1] if source else []
    if not split:
        return facts
    kinds = ", ".join(dict.fromkeys(block.kind for block in split))
    facts["exactness"] = f"covers the linear split of the file's {kinds} elements into simplices"
    dropped = np.setdiff1d(np.concatenate([block.nodes.ravel() for block in split]), f.domain.cells)
    facts["dropped_nodes"] = len(dropped)
    # The nodes of a curved element can lie outside its straight-sided cell.
    misses = f.replace(outside="extend")(f.domain.points[dropped]) - f.values[dropped] if len(dropped) else [[0]]
    facts["error_at_dropped_nodes"] = float(np.linalg.norm(misses, axis=1).max())
    return facts
