"""Tables of numbers as text that reads back exactly."""

from collections.abc import Iterator

import numpy as np
import orjson

from simplexnet._base.checks import Array, Floats
from simplexnet.io.text.numerals_kernels import fill_template

_NUMBERS = 1 << 18  # in one block


def formatted(template: str, *tables: Array) -> Iterator[bytes]:
    """Blocks of text, with `template` once for each row of some tables side by side. Each {} takes a number."""
    pieces = template.encode().split(b"{}")
    literals, ends = np.frombuffer(b"".join(pieces), np.uint8), np.cumsum([0, *map(len, pieces)])
    sources = np.repeat(np.arange(len(tables)), [table[:1].size for table in tables])
    step = max(1, _NUMBERS // len(pieces))
    for start in range(0, len(tables[0]), step):
        lists = [_listed(table[start : start + step].ravel()) for table in tables]
        words, cursors = np.frombuffer(b"".join(lists), np.uint8), np.cumsum([1, *map(len, lists)])
        rows = min(step, len(tables[0]) - start)
        text = np.empty(len(words) + rows * len(literals), np.uint8)
        yield text[: fill_template(literals, ends, sources, words, cursors, rows, text)].tobytes()


def vector_words(vectors: Floats) -> list[bytes]:
    """Each of some vectors, with spaces between its numbers."""
    return b"".join(formatted(" ".join(["{}"] * vectors.shape[1]) + "\n", vectors)).splitlines()


def _listed(values: Array) -> bytes:
    """[1.5,2.0]: the shortest digits that give each number back. orjson finds them ten times as fast as `repr`."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():  # JSON has no word for these.
        return repr(values.tolist()).replace(" ", "").encode()
    wide = {"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64)
    return orjson.dumps(np.ascontiguousarray(values, wide), option=orjson.OPT_SERIALIZE_NUMPY)
