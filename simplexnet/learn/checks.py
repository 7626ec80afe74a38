"""scikit-learn's errors, as simplexnet raises them."""

import contextlib
from collections.abc import Iterator

from sklearn import exceptions

from simplexnet._base.errors import InputError


class NotFittedError(InputError, exceptions.NotFittedError):
    """Caught as either library's error."""


@contextlib.contextmanager
def as_input_errors() -> Iterator[None]:
    """Raise what scikit-learn's checks find as an `InputError`."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
