"""What the `color` of a picture names, and its value on each piece."""

import re
from typing import Any, NamedTuple

import numpy as np

from simplexnet._base.checks import Floats
from simplexnet._base.errors import InputError
from simplexnet.plotting.pieces import Pieces, Places
from simplexnet.plotting.sampled import Sampled
from simplexnet.plotting.style import SIGNED

STRAINS = {"stretch": "largest stretch", "volume": "volume change"}


class Colors(NamedTuple):
    """A number for each piece of a scene."""

    name: str
    values: Floats  # (s,) NaN where there is none
    low: float
    high: float
    palette: str = "YlGnBu"  # a matplotlib colour map; a light low end lets the shading show


class Quantity(NamedTuple):
    """Something to colour by."""

    kind: str  # "output", "point", "cell", "stretch", "volume" or "error"
    name: str
    column: int | None = None  # None for a vector's length

    @property
    def label(self) -> str:
        """As the user would ask for it."""
        return self.name if self.column is None else f"{self.name}[{self.column}]"


def choose(thing: Sampled, color: str | None, truth: Any) -> Quantity | None:
    """The quantity that `color` names, or else the one that says most."""
    f, K = thing.f, thing.K
    if f is None and truth is not None:
        raise InputError("truth is what a map is compared with, and this is a complex")
    kinds = dict.fromkeys(K.cell_data, "cell") | dict.fromkeys(K.point_data, "point")
    if f is not None:
        strains = list(STRAINS) if thing.position and K.dim else []
        kinds |= {name: name for name in (*strains, "error")} | dict.fromkeys(["value", *f.outputs], "output")
        fields = [name for name, span in f.outputs.items() if span != thing.position]
        usual = [*fields, *["error"] * (truth is not None and bool(strains)), *strains, "value"][0]
    else:
        data = K.cell_data | K.point_data
        scalars = [name for name, field in data.items() if field.dtype.kind == "f" and field.size == len(field)]
        usual = scalars[0] if len(scalars) == 1 else None  # type: ignore[assignment]
    if (color := usual if color is None else color) is None:
        return None
    if isinstance(color, str) and color in kinds:
        return Quantity(kinds[color], color)
    if (part := re.fullmatch(r"(.+)\[(\d+)\]", str(color))) and kinds.get(part[1]) in ("output", "point", "cell"):
        return Quantity(kinds[part[1]], part[1], int(part[2]))
    raise InputError(f"there is no {color!r} to colour by; there is: {', '.join(kinds) or 'no field'}")


def scalars(thing: Sampled, what: Quantity, at: Places) -> tuple[str, Floats]:
    """The label and the (p,) values of an output or a field: a number as it is, and a vector by its length."""
    if thing.f is not None and what.kind == "output":
        rows = thing.values(at)[:, thing.f.outputs.get(what.name, slice(None))]
    else:
        rows = thing.field(what.name, at)
    if what.column is None and rows.shape[1] != 1:
        return f"length of {what.name}", np.linalg.norm(rows, axis=1)
    if (what.column or 0) >= rows.shape[1]:
        raise InputError(f"there is no {what.label!r}: {what.name!r} has {rows.shape[1]} components, counted from 0")
    return what.label, rows[:, what.column or 0]


def paint(thing: Sampled, what: Quantity, pieces: Pieces, truth: Any) -> Colors:
    """The quantity at the centre of each piece, and a scale for it."""
    if what.kind == "error":
        errors = thing.errors(truth, pieces.centres.cells)
        return Colors("error", errors, 0.0, float(np.nanmax(errors, initial=0.0)) or 1.0, "YlOrRd")
    if what.kind in STRAINS:
        strain = thing.stretches(pieces.centres)
        values = strain["principal_stretches"][:, 0] if what.kind == "stretch" else strain["volume_change"]
        return Colors(STRAINS[what.kind], values, *_range(values, 3))
    name, values = scalars(thing, what, pieces.centres)
    low, high = _range(np.r_[values, scalars(thing, what, pieces.corners)[1]], 0)  # The peaks are at the corners.
    values = np.where(np.isfinite(values), values, np.nan)
    if thing.K.dim > 1 and min(-low, high) > 0.25 * max(-low, high):  # The sign matters, so zero is the middle.
        return Colors(name, values, -max(-low, high), max(-low, high), SIGNED)
    return Colors(name, values, low, high, "viridis")


def _range(values: Floats, outliers: float) -> tuple[float, float]:
    """The span of `values`, but for `outliers` per cent at each end, which slivers would fill."""
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [outliers, 100 - outliers]) if len(finite) else (0.0, 0.0)
    if high - low <= 1e-9 * max(abs(low), abs(high)):  # Rounding is not worth a rainbow.
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    return float(low), float(high)
