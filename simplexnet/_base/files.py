"""Paths, and writes that never leave a file half done."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from simplexnet._base.errors import FileError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same name, and rename it to `path` if the block succeeds.

    Companion files written beside it (`.h5`, `.ele`, `.mtl`) are renamed into place first.
    """
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            companions = [file for file in Path(folder).iterdir() if file != draft]
            moves = [(file, target.with_name(file.name)) for file in companions] + [(draft, target)]
            for file, final in moves:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                if final.is_file():
                    shutil.copymode(final, file)
            for file, final in moves:
                file.replace(final)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def is_archive(path: PathLike) -> bool:
    """Whether the suffix of `path` names the format of saved complexes, maps and models."""
    return Path(path).suffix.lower() == ".npz"
