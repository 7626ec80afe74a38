"""Find words and numbers in the bytes of a mesh file, and replace some of them."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simplexnet._base.arrays import outer_sum, ranges
from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet._base.threads import run_blocks
from simplexnet.io.text import scan_kernels as kernels

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_BLOCK = 1 << 16


def syntax_of(spaces: bytes = b"", comment: bytes = b"#", continuation: bytes = b"") -> Array:
    """(256,) the class of each byte in a text format."""
    classes = np.full(256, kernels.WORD, np.uint8)
    classes[list(b" \t\f\v\x1a" + spaces)] = kernels.SPACE
    classes[list(b"\r\n")] = kernels.NEWLINE
    classes[list(comment)] = kernels.COMMENT
    classes[list(continuation)] = kernels.CONTINUATION
    return classes


PLAIN = syntax_of()


def contents(path: Path, text: bool = True) -> bytes:
    """A file's bytes, without the byte-order mark that may open a text."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path.name} is not a regular file")
    return reading(path).read_bytes().removeprefix(codecs.BOM_UTF8 * text)


def truncated(what: str) -> InputError:
    """The error for a file that stops short."""
    return InputError(f"it is truncated, or a count in it is wrong: it ends before {what}")


def record_starts(lengths: Ints) -> Ints:
    """Where each whole record starts, if a record at item i has `lengths[i]` items."""
    starts = np.empty(len(lengths), np.int64)
    return starts[: kernels.hop(lengths, starts)]


def every_byte(buffer: Array, dtype: np.dtype) -> Array:
    """A view of bytes whose item i is the number that starts at byte i."""
    return np.ndarray(len(buffer) - dtype.itemsize + 1, dtype, buffer.data, strides=(1,))


class Edit(NamedTuple):
    """New text for some spans of words."""

    first: Ints  # (spans,) the byte at which each span's first word starts
    last: Ints  # (spans,) the same for its last word
    texts: list[bytes]


class Text:
    """Bytes in which numbers are read at given places."""

    def __init__(self, data: bytes, syntax: Array = PLAIN) -> None:
        self.data = data
        self.bytes = np.frombuffer(data, np.uint8)
        self.syntax = syntax

    def error(self, at: int, problem: str) -> InputError:
        """An error that names the line of byte `at`."""
        return InputError(f"line {len(self.data[: at + 1].splitlines())} {problem}")

    def word_at(self, at: int) -> str:
        """The word that starts at byte `at`."""
        ends = np.flatnonzero(self.syntax[self.bytes[at : at + 1024]] != kernels.WORD)
        return self.data[at : at + (ends[0] if len(ends) else 1024)].decode(errors="replace")

    def word_ends(self, starts: Ints) -> Ints:
        """The byte after each of the words that start at the given bytes."""
        ends = np.append(np.flatnonzero(self.syntax[self.bytes] != kernels.WORD), len(self.bytes))
        return ends[np.searchsorted(ends, starts)]

    def write_edited(self, path: Path, edits: Sequence[Edit]) -> None:
        """Write these bytes with some spans of words replaced."""
        starts = np.concatenate([edit.first for edit in edits])
        order = np.argsort(starts)
        stops = self.word_ends(np.concatenate([edit.last for edit in edits])[order]).tolist()
        texts = [text for edit in edits for text in edit.texts]
        pieces = [b""] * (2 * len(texts) + 1)
        pieces[::2] = [self.data[a:b] for a, b in zip([0, *stops], [*starts[order].tolist(), None], strict=True)]
        pieces[1::2] = [texts[span] for span in order.tolist()]
        path.write_bytes(b"".join(pieces))

    def numbers_at(self, starts: Ints, whole: bool) -> Array:
        """The int64 or float64 numbers that start at the given bytes, in the same shape."""
        places = starts.ravel()
        out = np.empty(len(places), np.int64 if whole else np.float64)
        parse = kernels.parse_integers if whole else kernels.parse_floats
        left = run_blocks(lambda a, b: parse(self.bytes, places[a:b], self.syntax, out[a:b]), len(out), _BLOCK)
        if any(left):
            for i in np.flatnonzero(out == kernels.NOT_AN_INTEGER if whole else np.isnan(out)):
                out[i] = self._unusual_number(int(places[i]), whole)
        return out.reshape(starts.shape)

    def _unusual_number(self, at: int, whole: bool) -> float:
        word = self.word_at(at)
        try:
            if not whole:
                return float(word.lower().replace("d", "e"))
            if word.lstrip("+-").isdigit() or float(word).is_integer():
                return int(np.int64(int(word) if word.lstrip("+-").isdigit() else float(word)))
        except (ValueError, OverflowError):
            pass
        hint = "; write decimals with a point, and spaces between numbers" if "," in word else ""
        raise self.error(at, f"has {word[:40]!r} where a {'whole ' * whole}number belongs{hint}")


class Lines(Text):
    """Text cut into lines of words. Blank lines and comments are left out.

    Attributes
    ----------
    starts
        (words,) the byte at which each word starts.
    first, sizes
        (lines,) each line's first word, and its number of words.
    """

    def __init__(self, data: bytes, syntax: Array = PLAIN, start: int = 0, stop: int | None = None) -> None:
        super().__init__(data, syntax)
        span = self.bytes[:stop]
        self.stop = len(span)
        # A word and its separator take two bytes. Pages that are never reached cost nothing.
        room = (len(span) - start) // 2 + 1
        starts, opens = np.empty(room, np.int64), np.empty(room, bool)
        found, _ = kernels.find_words(span, start, syntax, starts, opens)
        self.starts = starts[:found]
        self.first = np.flatnonzero(opens[:found])
        self.sizes = np.diff(self.first, append=found)

    def __len__(self) -> int:
        return len(self.first)

    def opening_with(self, keyword: bytes, lines: Ints | None = None) -> Ints:
        """Those of some lines, or of all, whose first word is `keyword`, in either case."""
        at = self.starts[self.first if lines is None else self.first[lines]]
        for offset, letter in enumerate(keyword):
            same = np.flatnonzero(self.bytes.take(at + offset, mode="clip") | 32 == letter)
            lines, at = same if lines is None else lines[same], at[same]
        assert lines is not None
        ended = self.syntax[self.bytes.take(at + len(keyword), mode="clip")] != kernels.WORD
        return lines[ended | (at + len(keyword) == len(self.bytes))]

    def require(self, lines: Ints, words: Ints | int) -> None:
        """Refuse any of `lines` that has fewer than `words` words."""
        if (short := self.sizes[lines] < words).any():
            raise self.error(self.starts[self.first[lines[short.argmax()]]], "has too few values")

    def columns(self, lines: Ints, start: int, stop: int, whole: bool = False) -> Array:
        """(lines, stop - start) the numbers in some columns."""
        self.require(lines, stop)
        if not len(lines):
            return np.empty((0, stop - start), np.int64 if whole else np.float64)
        return self.numbers_at(self.starts[outer_sum(self.first[lines], np.arange(start, stop))], whole)

    def leading(self, lines: Ints) -> Ints:
        """(lines,) the whole number that opens each, such as its tag."""
        return self.columns(lines, 0, 1, whole=True)[:, 0]

    def lists(self, lines: Ints, skip: Ints | int, sizes: Ints, whole: bool = True) -> Array:
        """The `sizes` numbers that follow the first `skip` words of each line, end to end."""
        self.require(lines, np.where(sizes < 0, len(self.starts) + 1, skip + sizes))
        return self.numbers_at(self.starts[ranges(self.first[lines] + skip, sizes)], whole)


def xml_root(data: bytes) -> "Element":
    """The root of an XML document."""
    from xml.etree import ElementTree
    from xml.parsers.expat import errors

    try:
        return ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        cut_short = errors.messages[error.code] in (errors.XML_ERROR_NO_ELEMENTS, errors.XML_ERROR_UNCLOSED_TOKEN)
        raise truncated("its XML does") if cut_short else InputError(f"it is not XML: {error}") from error


def text_numbers(text: str | None, whole: bool) -> Array:
    """Every number in the text of an XML element."""
    words = Lines((text or "").encode())
    return words.numbers_at(words.starts, whole)
