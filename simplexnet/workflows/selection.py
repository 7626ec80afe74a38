"""Choosing the columns of a table."""

import difflib
from collections.abc import Collection, Iterable

import pandas as pd

from simplexnet._base.errors import InputError
from simplexnet._base.row_labels import is_date, is_id
from simplexnet.io.tables.tables import Table


def find_columns(table: Table, names: Iterable[str]) -> list[str]:
    """The table's own spelling of some names. Letter case and surrounding spaces count only to break a tie."""
    spellings: dict[str, list[str]] = {}
    for name in table.places:
        spellings.setdefault(name.strip().casefold(), []).append(name)
    found = []
    for name in names:
        alike = spellings.get(name.strip().casefold(), [])
        if name not in alike and len(alike) != 1:
            near = difflib.get_close_matches(name, table.places, n=8, cutoff=0)
            raise InputError(f"the table has no column {name!r}; the nearest are {', '.join(map(repr, near))}")
        found.append(name if name in alike else alike[0])
    return found


def without(table: Table, ignore: Collection[str], keep: Collection[str] = ()) -> list[str]:
    """The names of the columns other than those to `ignore`. One that is also to `keep` stays."""
    ignored = set(find_columns(table, ignore)) - set(find_columns(table, keep))
    return [name for name in table.places if name not in ignored]


def variables(table: Table, ignore: Collection[str], use: Collection[str], categories: Collection[str]) -> pd.DataFrame:
    """The values of a table, without the columns to `ignore`, and without dates and ids unless they are to `use`."""
    used = set(find_columns(table, use))
    frame = table.frame(without(table, ignore, used), categories)
    return frame[[name for name, column in frame.items() if name in used or not (is_date(column) or is_id(column))]]
