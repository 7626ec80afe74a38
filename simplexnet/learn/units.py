"""A model takes each column in the unit that it was fitted in."""

from collections.abc import Iterable, Mapping
from typing import Any

from simplexnet._base.errors import InputError

Units = Mapping[str, str] | None  # by column, for those whose cells have one; None if that is not known


def units_of(table: Any) -> Units:
    """What `read_table` found in a table's cells."""
    return getattr(table, "attrs", {}).get("units")


def check_units(names: Iterable[str], fitted: Units, given: Units) -> None:
    """Refuse a column whose unit has changed, since units are never converted."""
    if fitted is None or given is None:
        return
    for name in names:
        if fitted.get(name) != given.get(name):
            now, then = (units.get(name, "plain numbers") for units in (given, fitted))
            raise InputError(f"column {name!r} is in {now}, and the model was fitted on {then}; write it in {then}")
