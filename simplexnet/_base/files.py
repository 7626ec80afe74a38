"""The writing rule, and writes that never leave a file half done.

A job replaces an input only if nothing in it is lost, and a side file only if it is that output's own. Every
write goes through `replacing` and every reader reports its files to `reading`, so no command has to remember this.
"""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from simplexnet._base.errors import FileError

_DRAFTS = ".writing-"

PathLike = str | os.PathLike[str]
_Identity = tuple[int, int]  # the device and inode, which every link to a file and spelling of its path shares


class Origin(NamedTuple):
    """Where something in memory was read from."""

    files: tuple[Path, ...]  # the file that was named, then those that it includes or keeps its data in
    left_out: tuple[str, ...] = ()  # what else they hold, in words


class _Job(NamedTuple):
    inputs: dict[_Identity, Path]
    outputs: dict[_Identity, Path]  # those that exist already


_JOBS: ContextVar[tuple[_Job, ...]] = ContextVar("jobs", default=())  # those under way, outermost first
_EDITED: ContextVar[frozenset[_Identity]] = ContextVar("edited", default=frozenset())


@contextlib.contextmanager
def job(
    inputs: Iterable[PathLike] = (), outputs: Iterable[PathLike] = (), edits: PathLike | None = None
) -> Iterator[Collection[Path]]:
    """Within this block, no write replaces one of `inputs` or a file that is read. Yields those files as they come.

    An output that is an input is refused at once, and one that an input includes as soon as that is read.
    Only `edits`, the input of which the output is a new version, may be named as an output: see `editing`.
    """
    current = _Job({}, _existing(outputs))
    token = _JOBS.set((*_JOBS.get(), current))
    try:
        for path in inputs:
            reading(path)
        for identity in _existing([edits] if edits else []):
            current.outputs.pop(identity, None)
        if edits:
            reading(edits)
        yield current.inputs.values()
    finally:
        _JOBS.reset(token)


def reading(path: PathLike) -> Path:
    """Report a file that is about to be read, and give it back."""
    is_draft = os.sep + _DRAFTS in os.fspath(path)
    for identity, file in _existing([path] if _JOBS.get() and not is_draft else []).items():
        for inputs, outputs in _JOBS.get():
            if identity in outputs:
                raise _lost_input(outputs[identity], file)
            inputs.setdefault(identity, file.absolute())
    return Path(path)


@contextlib.contextmanager
def editing(origin: Origin | None, target: PathLike) -> Iterator[Callable[[Sequence[str]], None]]:
    """Write `target` from what `origin` gave. It may replace that same file only if nothing in it is lost.

    Yields a function to be told what the writing itself loses, before the draft takes its name.
    """
    files, left_out = origin or Origin(())
    in_place = bool(files) and same_file(files[0], target)

    def check(lost: Sequence[str]) -> None:
        if in_place and lost:
            raise FileError(
                f"cannot write {target}: it is the input, and would lose {'; '.join(lost)}. Name another file"
            )

    check(left_out)
    token = _EDITED.set(_EDITED.get().union(_existing(files if in_place else ())))
    try:
        with job(files, [] if in_place else [target]):
            yield check
    finally:
        _EDITED.reset(token)


@contextlib.contextmanager
def replacing(path: PathLike, own: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same name, and rename it to `path` if the block succeeds.

    Side files written beside it (`.h5`, `.ele`, `.mtl`) are renamed into place first. One that is there already
    is replaced only if it is among `own`, the side files that belong to the present `path` alone.
    """
    target = Path(os.path.realpath(path))
    _check_not_an_input(Path(path))
    try:
        with tempfile.TemporaryDirectory(prefix=_DRAFTS, dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            sides = [file for file in Path(folder).rglob("*") if file != draft and file.is_file()]
            moves = [(file, Path(path).parent / file.relative_to(folder)) for file in sides]
            check_side_files(path, [final for _, final in moves], own)
            moves = [(file, Path(os.path.realpath(final))) for file, final in moves] + [(draft, target)]
            for file, final in moves:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
                if final.is_dir():
                    raise FileError(f"cannot write {path}: {final.name} is a folder")
                if final.is_file():
                    shutil.copymode(final, file)
            for identity, current in itertools.product(_existing([target]), _JOBS.get()):
                current.outputs.pop(identity, None)  # A new file may now take its inode.
            for file, final in moves:
                final.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, final)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def check_side_files(path: PathLike, sides: Iterable[Path], own: Iterable[Path]) -> None:
    """Refuse to write `path` if one of its side files would replace an input, or a file that is not its `own`."""
    owned = _existing(own)
    for side in sides:
        if os.path.lexists(side) and not owned.keys() & _existing([side]).keys():
            raise FileError(
                f"cannot write {path}: it needs {side.name} beside it, and the different file of that name "
                "would be lost. Choose another name or folder"
            )
        _check_not_an_input(side)


def same_file(a: PathLike, b: PathLike) -> bool:
    """Whether two paths lead to one file that exists."""
    return bool(_existing([a]).keys() & _existing([b]).keys())


def is_archive(path: PathLike) -> bool:
    """Whether the suffix of `path` names the format of saved complexes, maps and models."""
    return Path(path).suffix.lower() == ".npz"


def _existing(paths: Iterable[PathLike]) -> dict[_Identity, Path]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            # A write follows "absent/../a" to the file a, though the system would not.
            status = Path(os.path.realpath(path) if ".." in os.fspath(path) else path).stat()
            found[status.st_dev, status.st_ino] = Path(path)
    return found


def _check_not_an_input(path: Path) -> None:
    for identity in _existing([path]).keys() - _EDITED.get():
        for inputs, _ in _JOBS.get():
            if identity in inputs:
                raise _lost_input(path, inputs[identity])


def _lost_input(output: Path, file: Path) -> FileError:
    return FileError(
        f"cannot write {output}: that would overwrite the input {file}, and all in it would be lost. Name another file"
    )
