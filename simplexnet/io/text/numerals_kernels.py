"""The kernel that sets numbers into lines of text."""

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.jit import hot_kernel

_COMMA, _BRACKET = b",]"


@hot_kernel
def fill_template(
    literals: Array, ends: Ints, sources: Ints, words: Array, cursors: Ints, rows: int, text: Array
) -> int:
    """Write to `text`, `rows` times, the pieces of `literals` with a word between each two. Returns its length.

    `words` holds lists as JSON has them. Gap i takes the next word of list `sources[i]`, which is at its cursor.
    """
    length, one = np.uint64(0), np.uint64(1)  # Unsigned, so that indexing has no test for wrapping.
    for _ in range(rows):
        for gap in range(len(ends) - 1):
            for at in range(ends[gap], ends[gap + 1]):
                text[length] = literals[at]
                length += one
            if gap < len(sources):
                cursor = np.uint64(cursors[sources[gap]])
                while words[cursor] != _COMMA and words[cursor] != _BRACKET:
                    text[length] = words[cursor]
                    length, cursor = length + one, cursor + one
                cursors[sources[gap]] = cursor + one
    return np.int64(length)  # type: ignore[return-value]
