"""Which outputs of a map can be the greatest in a cell, and in how much of it each is."""

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.jit import hot_kernel
from simplexnet.geometry.locate.polytope_kernels import Polytope, keep_part, moments, start_simplex


@hot_kernel
def fill_contenders(values: Floats, cells: Ints, masks: Ints) -> None:
    """Give each cell a bit for each output that none beats at all its corners. Of equals, the earlier wins."""
    for cell in range(len(cells)):
        masks[cell] = 0
        for output in range(values.shape[1]):
            beaten = False
            for rival in range(values.shape[1]):
                beaten = True
                for corner in range(cells.shape[1]):
                    own, other = values[cells[cell, corner], output], values[cells[cell, corner], rival]
                    beaten &= (other > own) | (other == own) & (rival < output)
                if beaten:
                    break
            masks[cell] |= (not beaten) << output


@hot_kernel
def add_measures(
    values: Floats, cells: Ints, masks: Ints, measures: Floats, work: Polytope, path: Ints, edges: Floats,
    totals: Floats,
) -> None:  # fmt: skip
    """Clip each cell to where each contender beats the others, and add that measure to its total.

    A polytope's row holds barycentric weights. `path` and `edges` are room for `moments`.
    """
    corners = cells.shape[1]
    for cell in range(len(cells)):
        for output in range(len(totals)):
            if not masks[cell] >> output & 1:
                continue
            start, stop = start_simplex(work, corners)
            for corner in range(corners):
                for column in range(corners):
                    work.rows[corner, column] = corner == column
            for rival in range(len(totals)):
                if rival != output and masks[cell] >> rival & 1:
                    for vertex in range(start, stop):
                        work.levels[vertex - start] = 0.0
                        for corner in range(corners):
                            lead = values[cells[cell, corner], output] - values[cells[cell, corner], rival]
                            work.levels[vertex - start] += work.rows[vertex, corner] * lead
                    start, stop = keep_part(work, start, stop, corners + rival - (rival > output))
            if start < stop:
                share = moments(work.rows, work.masks, start, stop, path, edges, work.levels[: corners - 1])
                totals[output] += share * measures[cell]
