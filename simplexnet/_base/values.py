"""Values that cannot change, so that what is cached from them cannot go stale."""

import functools
from typing import Any


class Immutable:
    """Each attribute that the class declares is set once, by its constructor."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name not in _declared(type(self)):  # type: ignore[arg-type]
            raise self._refusal(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise self._refusal(name)

    def _refusal(self, name: str) -> AttributeError:
        advice = f": replace({name}=...) gives a new one" if hasattr(self, "replace") else ""
        return AttributeError(f"a {type(self).__name__} is immutable{advice}")


@functools.cache
def _declared(cls: type) -> frozenset[str]:
    names = {name for base in cls.__mro__ for name in getattr(base, "__annotations__", ())}
    return frozenset(name for name in names if not isinstance(getattr(cls, name, None), property))
