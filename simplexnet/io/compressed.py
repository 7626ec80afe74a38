"""Text files that may be compressed, as their suffix says."""

import bz2
import contextlib
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from simplexnet._base.errors import FileError, LimitError
from simplexnet._base.files import PathLike, reading, replacing

MAX_BYTES = 4 << 30  # after decompression
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def content_suffix(path: PathLike) -> str:
    """The suffix of `path` in lower case, not counting one for compression."""
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in _OPENERS else name).suffix


def read_content(path: PathLike) -> bytes:
    """The bytes in a file, decompressed."""
    content = io.BytesIO()
    try:
        with _opener(path)(reading(path), "rb") as file:
            while content.write(file.read(1 << 24)):
                if content.tell() > MAX_BYTES:
                    raise LimitError(f"{path} holds over {MAX_BYTES:,} bytes of text; split it, or use .npy")
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise FileError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    return content.getvalue()


@contextlib.contextmanager
def writing_text(path: PathLike) -> Iterator[Any]:
    """A text file that replaces `path` once it is complete."""
    with replacing(path) as draft, _opener(path)(draft, "wt", encoding="utf-8", newline="") as file:
        yield file


def _opener(path: PathLike) -> Callable[..., Any]:
    return _OPENERS.get(Path(path).suffix.lower(), open)
