"""The words with which a job reports its progress and its faults."""

from collections.abc import Callable, Collection

from simplexnet._base.checks import Floats

Progress = Callable[[str], None]  # takes a line of text


def silent(text: str) -> None:
    """The `Progress` that shows nothing."""


def place(point: Floats) -> str:
    """A point, as a message shows it."""
    return f"({', '.join(f'{x:.9g}' for x in point)})"


def listed(names: Collection[object], most: int = 8) -> str:
    """Some names, in a line of limited length."""
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(repr(str(name)) for name in list(names)[:most]) + more
