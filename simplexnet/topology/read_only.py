"""The mappings of a complex, which cannot be changed."""

from typing import Any, NoReturn, TypeVar

Value = TypeVar("Value")


class ReadOnlyDict(dict[str, Value]):
    """A dict to whatever reads it, such as pandas. `copy()` and `|` give a plain one."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "a Complex is immutable: K.with_data({name: values}) gives one with a field added or replaced, "
            "and K.with_groups({name: vertices}) one with a group"
        )

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
