"""The fields of a result as a map, and their averages from elements to nodes and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Floats, Ints, frozen
from simplexnet._base.errors import InputError
from simplexnet.geometry.curved.mesh import element_blocks, has_elements, unknown_kinds
from simplexnet.geometry.locate.index import parts_of
from simplexnet.maps.base import ErrorBound
from simplexnet.maps.elements import ElementMap, elements_of, field_rows, split_error
from simplexnet.maps.names import position_name
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.timed import TimeMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.series import Series


def field_map(
    K: Complex | Series,
    name: str | Sequence[str] = (),
    *,
    displacement: bool | str = False,
    linear: bool = False,
    outside: str = "raise",
    tolerance: float | None = None,
) -> Any:
    """The map that some fields of a result give, through the file's own elements.

    Parameters
    ----------
    K
        A mesh with data, or the steps of one. Steps give a map whose last input is the time.
    name
        A point field or a cell field, or several, which then stand side by side. `f.outputs` gives each name's
        slice of the columns. A tensor is flattened row by row.
    displacement
        The point field to add the position to; True for the first of `name`. Its columns keep the field's name,
        unless that is also in `name`: then they are called "position", and the field is given as well.
    linear
        Use the split into simplices. The map's error is then its distance from what the elements give.
    outside, tolerance
        As for `PLMap`.

    Returns
    -------
    PLMap, ElementMap or TimeMap
        A `PLMap` if the fields are at the points, finite, and linear on simplices.
    """
    if not isinstance(K, Complex | Series):
        raise InputError(f"field_map takes a Complex or a Series, not {type(K).__name__}")
    names = list(dict.fromkeys([name] if isinstance(name, str) else name))
    names = [displacement, *names] if isinstance(displacement, str) and displacement else names
    if not names:
        raise InputError("name at least one field")
    moved = names[0] if displacement is True else displacement or None
    options: dict[str, Any] = {"outside": outside, "tolerance": tolerance}
    if isinstance(K, Series):
        return _time_map(K, names, moved, linear, options)
    layout = _Layout(_lifted(K, moved), names, moved, linear)
    values, constant = layout.tables(K)
    return nodal_map(layout.domain, values, layout.split, cell_values=constant, **layout.options, **options)


def nodal_map(K: Complex, values: Floats, linear: bool, **options: Any) -> Any:
    """The plainest map with these values at the nodes, through the elements unless it is to be `linear`."""
    cells = {key: options.pop(key, ()) for key in ("cell_values", "cell_columns")}
    curved = any(map(has_elements, (K.source, *(K.source.lower if K.source else ()))))
    if (linear := linear or bool(unknown_kinds(K.source))) and curved:
        options["error"] = _split_bound(K, values, options["outside"], options["tolerance"])
    if (linear or not curved) and not len(cells["cell_columns"]) and np.isfinite(values).all():
        return PLMap(K, values, **options)
    return ElementMap(K, values, split=linear, **(cells if len(cells["cell_columns"]) else {}), **options)


def _split_bound(K: Complex, values: Floats, outside: str, tolerance: float | None) -> ErrorBound:
    """How far the split is from the elements; for elements with no shape functions here, at their nodes."""
    if not values.size:
        return ErrorBound(0.0, "exact")
    if unknown_kinds(K.source):
        nodes = np.unique(np.concatenate(list(K.source.arrays()), axis=None))  # type: ignore[union-attr]
        misses = PLMap(K, np.nan_to_num(values), "extend")(K.points[nodes]) - values[nodes]
        return ErrorBound(float(np.nan_to_num(np.linalg.norm(misses, axis=1)).max()), "sampled")
    miss = split_error(ElementMap(K, values, outside, tolerance=tolerance))
    return ErrorBound(miss, "sampled" if miss else "exact")


class _Layout:
    """Where each field of a mesh goes among a map's columns. A displacement, `moved`, is the first of `names`."""

    def __init__(self, K: Complex, names: list[str], moved: str | None, linear: bool) -> None:
        self.domain, self.names, self.moved = K, names, moved
        self.on_cells = [name not in K.point_data for name in names]
        fields = [_field(K, name) for name in names]
        if moved and self.on_cells[0]:
            raise InputError(f"field {moved!r} is cell data, and a displacement needs values at the vertices")
        self.owners = element_blocks(K.cells, K.source)[1]
        constant = [field for field, cells in zip(fields, self.on_cells, strict=True) if cells]
        # A field that varies within an element belongs to the simplices.
        varies = not all(np.array_equal(field, field[self._firsts][self.owners], equal_nan=True) for field in constant)
        self.split = linear or varies or bool(unknown_kinds(K.source))
        self.widths = [K.ambient_dim if moved else fields[0].shape[1], *(field.shape[1] for field in fields[1:])]
        first = position_name(names) if moved in names[1:] else names[0]
        ends = np.cumsum([0, *self.widths]).tolist()
        self.options: dict[str, Any] = {
            "outputs": {name: (ends[i], ends[i + 1]) for i, name in enumerate([first, *names[1:]])},
            "notes": {"displacement": first} if moved else {},
            "cell_columns": np.flatnonzero(np.repeat(self.on_cells, self.widths)),
        }

    @property
    def _firsts(self) -> Ints:
        firsts = np.empty(self.owners.max() + 1, np.int64)
        firsts[self.owners] = np.arange(len(self.owners))
        return firsts

    def tables(self, K: Complex) -> tuple[Floats, Floats]:
        """The nodal columns and the constant ones, from this mesh or another step of it."""
        rows = slice(None) if self.split else self._firsts
        tables: tuple[list[Floats], list[Floats]] = [np.empty((K.n_vertices, 0))], [np.empty((len(K.cells), 0))]
        for i, (name, width, on_cells) in enumerate(zip(self.names, self.widths, self.on_cells, strict=True)):
            field = _field(K, name)
            if self.moved and i == 0:
                if field.shape[1] != width and (width, field.shape[1]) != (2, 3):
                    raise InputError(
                        f"field {name!r} has {field.shape[1]} components, so it cannot displace {width}D points"
                    )
                field = self.domain.points + field[:, :width]
            if field.shape[1] != width or on_cells == (name in K.point_data):
                raise InputError(f"field {name!r} changes its shape from one step to another")
            tables[on_cells].append(field)
        return np.hstack(tables[0]), np.hstack(tables[1])[rows]


def _field(K: Complex, name: str) -> Floats:
    if name not in K.point_data and name not in K.cell_data:
        raise InputError(f"there is no point field {name!r}, and no such cell field; {list_fields(K)}")
    field = K.point_data[name] if name in K.point_data else K.cell_data[name]
    if field.dtype.kind not in "fiub":
        raise InputError(f"field {name!r} does not hold numbers")
    return field_rows(field, name)


def _leaves_plane(K: Complex, moved: str | None) -> bool:
    field = _field(K, moved) if moved else np.empty((0, 0))
    return (K.ambient_dim, field.shape[1]) == (2, 3) and bool(np.nan_to_num(field[:, 2]).any())


def _lifted(K: Complex, moved: str | None) -> Complex:
    """A planar mesh goes into space if its displacement leaves the plane."""
    return K.with_points(in_space(K.points)) if _leaves_plane(K, moved) else K


def _time_map(S: Series, names: list[str], moved: str | None, linear: bool, options: dict[str, Any]) -> TimeMap:
    order = np.argsort(S.times, kind="stable")
    if (repeats := np.diff(S.times[order]) == 0).any():
        raise InputError(f"two steps have the time {S.times[order][repeats.argmax()]:g}; give load_series other times")
    first = S[order[-1]]
    planar = first.ambient_dim == 2 and moved is not None
    lifted = planar and any(_leaves_plane(S[step], moved) for step in order[::-1])
    layout = _Layout(first.with_points(in_space(first.points)) if lifted else first, names, moved, linear)
    values, constant = (np.empty((len(S), *table.shape)) for table in layout.tables(first))
    for row, step in enumerate(order):
        K = S[step]
        if not (np.array_equal(K.cells, first.cells) and np.array_equal(K.points, first.points)):
            raise InputError(
                f"the mesh of step {step} differs from that of step {order[-1]}, and a map of time needs one mesh; "
                "take one step, or transfer the fields of each to one mesh"
            )
        values[row], constant[row] = layout.tables(K)
    if layout.split and has_elements(first.source):
        bounds = (_split_bound(layout.domain, step, options["outside"], options["tolerance"]) for step in values)
        options["error"] = max(bounds)
    options |= layout.options | {"cell_values": frozen(constant), "split": layout.split}
    return TimeMap(layout.domain, S.times[order], frozen(values), **options)


def list_fields(K: Complex) -> str:
    """A phrase that names the fields of `K` with their numbers of components."""
    phrases = [
        f"the {where} fields (and their components) are: {', '.join(f'{n} ({f[0].size})' for n, f in fields.items())}"
        for where, fields in (("point", K.point_data), ("cell", K.cell_data))
        if fields
    ]
    return "; ".join(phrases) or "it has no point fields"


def to_point_data(K: Complex, name: str | Sequence[str]) -> Complex:
    """`K` with cell fields averaged to its nodes, as point fields of the same names.

    Each element round a node counts by its measure. A node of no element gets NaN.
    """
    averages = {}
    for own in [name] if isinstance(name, str) else name:
        if own not in K.cell_data:
            raise InputError(f"there is no cell field {own!r}; {list_fields(K)}")
        f = field_map(Complex.trusted(K.cells, K.points, cell_data={own: K.cell_data[own]}, source=_top(K)), own)
        mesh = elements_of(parts_of(f.index)[0])
        shares = mesh.masses.sum(axis=1, keepdims=True) * (np.diff(mesh.nodes, prepend=-1) != 0)
        sums = [
            np.bincount(mesh.nodes.ravel(), (shares * column[:, None]).ravel(), K.n_vertices)
            for column in (*f.cell_values.T, np.ones(len(shares)))
        ]
        with np.errstate(invalid="ignore"):
            averages[own] = (np.column_stack(sums[:-1]) / sums[-1][:, None]).reshape(-1, *K.cell_data[own].shape[1:])
    return K.with_data(averages)


def to_cell_data(K: Complex, name: str | Sequence[str]) -> Complex:
    """`K` with the mean of point fields over each element, as cell fields of the same names. Integrals are kept."""
    averages = {}
    for own in [name] if isinstance(name, str) else name:
        if own not in K.point_data:
            raise InputError(f"there is no point field {own!r}; {list_fields(K)}")
        f = ElementMap(K, np.c_[_field(K, own), np.ones(K.n_vertices)], split=bool(unknown_kinds(K.source)))
        sums, owners = f.element_integrals(), getattr(parts_of(f.index)[0], "owners", slice(None))
        with np.errstate(invalid="ignore"):
            averages[own] = (sums[:, :-1] / sums[:, -1:])[owners].reshape(-1, *K.point_data[own].shape[1:])
    return K.with_data(cell_data=averages)


def _top(K: Complex) -> Any:
    return K.source and K.source._replace(lower=())
