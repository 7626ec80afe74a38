"""Solver decks that include other files."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from simplexnet._base.errors import InputError
from simplexnet.io.text.scan import contents

MAX_FILES, MAX_DEPTH = 5_000, 30


class Include(NamedTuple):
    """A statement that stands for the text of a file."""

    start: int  # the bytes that the text replaces
    stop: int
    name: str
    head: bytes = b""  # what goes before the text
    needed: bool = True  # whether it is an error if the file is missing


def expanded(
    path: Path, find: Callable[[bytes], Iterable[Include]], stays: Callable[[bytes], bool] = lambda text: False
) -> tuple[bytes, list[str]]:
    """A deck with the text of the files that it includes, and the names of those that it still includes.

    The deck's own statement stays if `stays` says so of the file's text, and a copy of the deck could find the file.
    """
    kept, opened = [], 0

    def expand(file: Path, depth: int) -> tuple[bytes, bool]:
        nonlocal opened
        if (opened := opened + 1) > MAX_FILES or depth > MAX_DEPTH:
            raise InputError(f"it includes itself, or more than {MAX_FILES:,} files")
        data, parts, at = contents(file), [], 0
        for start, stop, name, head, needed in find(data):
            name = name.replace("\\", "/")
            places = [folder / name for folder in (file.parent, path.parent) if os.path.exists(folder / name)]  # noqa: PTH110 (never raises)
            if not places and needed:
                raise InputError(f"the file {name} that it includes is missing")
            text, nested = expand(places[0], depth + 1) if places else (b"", False)
            if not places or (not depth and not nested and ".." not in Path(name).parts and stays(text)):
                kept.append(name)
            else:
                parts += [data[at:start], head, text.removesuffix(b"\n")]
                at = stop
        return b"".join([*parts, data[at:]]) if parts else data, bool(parts)

    return expand(path, 0)[0], kept
