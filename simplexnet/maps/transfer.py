"""Put a map's outputs on another mesh: by their values at its nodes, or so that their integral is kept."""

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError, OutsideError
from simplexnet.geometry.curved.mesh import ElementMesh, element_blocks, unknown_kinds
from simplexnet.geometry.locate.locator import Locator
from simplexnet.geometry.locate.overlay import common_pieces
from simplexnet.maps.base import Map
from simplexnet.maps.names import as_fields
from simplexnet.topology.complex import Complex

MOST_SPREAD = 0.05  # of a field's integral, which may lie where the target is not


def transfer(f: Map, target: Complex, conservative: bool = False) -> Complex:
    """`target`, with the outputs of `f` as fields. Its elements, groups and other fields are kept.

    Parameters
    ----------
    f
        Any map. Its fields keep their names, displaced positions are called "position", and unnamed outputs "values".
    target
        Nodes that are outside `f` follow its rule for those, but a node of no element never raises.
    conservative
        Give each element the mean of `f` over it, as a cell field with the same integral. `f` counts as zero outside
        its domain. The means are exact where `f` is linear on simplices that the target covers. Otherwise what they
        miss of the integral, up to a twentieth, is spread over the elements in proportion to their values.
    """
    if not isinstance(f, Map) or not isinstance(target, Complex):
        raise InputError(f"transfer takes a map and a Complex, not {type(f).__name__} and {type(target).__name__}")
    if f.has_time:
        raise InputError("a map of time is transferred at one time: use f.at_time(t)")
    points = in_space(target.points, f.n_inputs)
    values = _means(f, target.with_points(points)) if conservative else _at_nodes(f, target, points)
    fields = as_fields(values, f.describe())
    return target.with_data(cell_data=fields) if conservative else target.with_data(fields)


def _at_nodes(f: Map, K: Complex, points: Floats) -> Floats:
    try:
        return f(points)
    except OutsideError:
        used = np.zeros(len(points), bool)
        used[np.concatenate([*K.blocks, *(K.source.arrays() if K.source else ())], axis=None)] = True
    # A used node stands in for each loose one, so that an error names a node by its own number.
    values = f(np.where(used[:, None], points, points[used.argmax()]))
    values[~used] = f.replace(outside="nan")(points[~used])
    return values


def _means(f: Map, K: Complex) -> Floats:
    """(k, m) for each simplex, the mean over its element."""
    whole, source = f.integral(), f.domain
    if (K.dim, K.ambient_dim) != (source.dim, source.ambient_dim) or not K.dim:
        raise InputError(f"a conservative transfer needs cells of one dimension, and these are {source} and {K}")
    blocks, owners = element_blocks(K.cells, None if unknown_kinds(K.source) else K.source)
    count, nearest, covered = owners.max() + 1, f.replace(outside="nearest"), 0.0
    sums = np.zeros((f.n_outputs, count))
    for rows, measures, centres in common_pieces(Locator.of(source), K):
        for column, values in zip(sums, nearest(centres).T, strict=True):
            np.add.at(column, owners[rows], measures * values)
        covered += measures.sum()
    if K.dim < K.ambient_dim and covered < (1 - 1e-4) * source.measures.sum():
        raise InputError("curves and surfaces must coincide for a conservative transfer; use conservative=False")
    split = np.bincount(owners, K.measures)
    means, sizes = sums / np.where(split > 0, split, 1), ElementMesh(K.points, blocks).masses.sum(axis=1)
    missed, weight = np.nan_to_num(whole - (means * sizes).sum(axis=1)), (np.abs(means) * sizes).sum(axis=1)
    noise = 1e-9 * f._scales()[2] * covered  # A mean of zero can hide large values.
    if (lost := np.abs(missed) > MOST_SPREAD * weight + noise).any():
        raise InputError(
            f"the target's cells hold {(whole - missed)[lost][0]:.6g} of an integral of {whole[lost][0]:.6g}, so it "
            f"cannot be kept; they cover {covered / source.measures.sum():.1%} of the source"
        )
    return (means + np.abs(means) * (missed / np.where(weight > 0, weight, 1))[:, None]).T[owners]
