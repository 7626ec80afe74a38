"""The kernel that finds the elements of a binary Gmsh 2 file."""

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import hot_kernel


@hot_kernel
def gmsh_runs(values: Array, widths: Ints, records: Ints) -> bool:
    """Fill `records` (3, elements) with each one's first item, type and number of tags. False if they do not fit.

    Like elements come in runs under a header: type, length, number of tags. `widths` has each type's nodes.
    """
    at = done = 0
    while done < records.shape[1] and at + 3 <= len(values):
        kind, length, tags = values[at], values[at + 1], values[at + 2]
        stride, at = 1 + tags + widths[min(max(kind, 0), len(widths) - 1)], at + 3
        if tags < 0 or not 0 <= length <= records.shape[1] - done or at + length * stride > len(values):
            return False
        for i in range(done, done + length):
            records[0, i], records[1, i], records[2, i] = at, kind, tags
            at += stride
        done += length
    return done == records.shape[1]
