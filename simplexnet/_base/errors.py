"""Every error that simplexnet raises on purpose."""

from typing import Any


class SimplexnetError(Exception):
    """The base of every error raised on purpose."""


class InputError(SimplexnetError, ValueError):
    """An argument is malformed, or does not suit the operation."""


class FileError(SimplexnetError):
    """A file cannot be read or written. The message names it."""


class OutsideError(InputError):
    """A point lies outside a map's domain."""


class LimitError(SimplexnetError):
    """The work would pass a stated limit of size."""


class ToleranceError(SimplexnetError):
    """The requested error was not reached. `best` is the best map so far, if there is one."""

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class MissingExtraError(SimplexnetError, ImportError):
    """An optional dependency is not installed."""
