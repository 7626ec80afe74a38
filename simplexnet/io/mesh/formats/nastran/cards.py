"""Nastran's bulk data as cards: small, large and free fields, continuations, replication and INCLUDE."""

import re
from collections.abc import Iterator

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.threads import run_blocks
from simplexnet.io.mesh.formats.includes import Include
from simplexnet.io.mesh.formats.nastran import card_kernels as kernels
from simplexnet.io.mesh.formats.nastran.card_kernels import LABEL, NAME, START, STOP
from simplexnet.io.mesh.groups import rows_by_value

MAX_REPLICAS = 1_000_000
_INCLUDE = re.compile(rb"""include[ \t,]*(?:'([^']{1,4096})'|"([^"]{1,4096})"|(?<=[ \t,])([^\s$'"]+))[^\r\n]*""")
_SECTION = re.compile(rb"begin[ \t]+([^\r\n$]*)[^\r\n]*")
_END, _CASE_CONTROL = re.compile(rb"enddata"), re.compile(rb"cend\b")
_REPLICAS = rb"((?:(?:\$[^\r\n]*\r?\n)*+ {0,7}=[^\r\n]*(?:\r?\n|\Z))+)"
_REPLICATED = re.compile(rb"(?im)^((?:GRID|C)[^\r\n]*)\r?\n" + _REPLICAS)  # No other card is read.


def _statements(pattern: re.Pattern[bytes], lower_case: bytes, start: int = 0) -> Iterator[re.Match[bytes]]:
    """The matches that open a line. A pattern that starts with its keyword is found far faster than one with ^."""
    for match in pattern.finditer(lower_case, start):
        before = lower_case[max(match.start() - 72, 0) : match.start()].rstrip(b" \t")
        if not before or before[-1:] in b"\r\n":
            yield match


def includes(data: bytes) -> Iterator[Include]:
    """Each INCLUDE. A quoted name may run over several lines. One before the bulk data need not be there."""
    lower_case = data.lower()
    bulk = next((match.start() for match in _statements(_SECTION, lower_case)), 0)
    end = next((match.start() for match in _statements(_END, lower_case, bulk)), len(data))
    for match in _statements(_INCLUDE, lower_case[:end]):
        name = b"".join(line.strip() for line in data[slice(*match.span(match.lastindex or 0))].splitlines())
        start = len(data[: match.start()].rstrip(b" \t")) if data[match.start() - 1] in b" \t" else match.start()
        yield Include(start, match.end(), name.decode(errors="surrogateescape"), needed=match.start() >= bulk)


def sections(data: bytes) -> list[tuple[str, int, int]]:
    """The title and the bytes of each section of bulk data. A file with no BEGIN BULK is all bulk data."""
    lower_case = data.lower()
    begins = list(_statements(_SECTION, lower_case))
    titled = [(" ".join(m[1].decode(errors="replace").upper().split()), m.start(), m.end()) for m in begins]
    control = next((match.end() for match in _statements(_CASE_CONTROL, lower_case)), 0)
    if not titled or (not control and not titled[0][0].startswith("BULK")):
        titled.insert(0, ("BULK", control, control))
    end = next((match.start() for match in _statements(_END, lower_case, titled[0][2])), len(data))
    stops = [min(start, end) for _, start, _ in titled[1:]] + [end]
    return [(title, start, stop) for (title, _, start), stop in zip(titled, stops, strict=True) if start < stop]


def plain(data: bytes) -> bytes:
    """A deck without tabs, and with the cards written out that = and * replicate from a card of one line."""
    data, budget = data.expandtabs(8) if b"\t" in data else data, MAX_REPLICAS

    def written_out(match: re.Match[bytes]) -> bytes:
        nonlocal budget
        card, lines = _words(match[1]), [match[1]]
        rule: list[str] = []
        for line in (line for line in match[2].splitlines() if not line.startswith(b"$")):
            words = _words(line)
            repeats = re.fullmatch(r"=\(?(\d+)\)?", words[0])
            rule, count = rule if repeats and not any(words[1:]) else words[1:], int(repeats[1]) if repeats else 1
            if (budget := budget - count) < 0:
                raise InputError(f"it replicates more than {MAX_REPLICAS:,} cards")
            for _ in range(count):
                lines.append(",".join(card := _replica(card, rule)).encode())
        return b"\n".join([*lines, b""])

    return _REPLICATED.sub(written_out, data) if re.search(rb"\n {0,7}=", data) else data


def _words(line: bytes) -> list[str]:
    text = line.partition(b"$")[0].decode("latin-1")
    return [word.strip() for word in (text.split(",") if "," in text else [text[i : i + 8] for i in range(0, 72, 8)])]


def _replica(card: list[str], rule: list[str]) -> list[str]:
    """The next card: = copies a field, == copies the rest, and *x adds x."""
    new, old = card[:1], card + [""] * len(rule)
    for word in rule:
        if word == "==":
            return new + card[len(new) :]
        if word.startswith("*"):
            terms = [
                re.sub(r"(?<=[\d.])D?(?=[-+])|D", "E", t.upper()) or "0" for t in (old[len(new)], word.strip("*()"))
            ]
            word = repr(sum(map(float if "." in "".join(terms) else int, terms)))
        new.append(old[len(new)] if word == "=" else word)
    return new


class Cards:
    """The cards of one section of bulk data.

    Attributes
    ----------
    heads
        For each name, the lines at which its cards start.
    """

    def __init__(self, data: bytes, start: int, stop: int) -> None:
        self.data, self.start, self._bytes = data, start, np.frombuffer(data, np.uint8)
        lines = np.empty((data.count(b"\n", start, stop) + data.count(b"\r", start, stop) + 1, 5), np.int64)
        self._lines = lines = lines[: kernels.index_lines(self._bytes, start, stop, lines)]
        continues = np.isin(lines[:, NAME] & 255, [0, *b"+*"])
        # A mark may also open with a blank, where its line repeats the last field of the line before.
        is_indented = self._bytes[lines[1:, START]] == ord(" ")
        continues[1:] |= is_indented & (lines[1:, NAME] == lines[:-1, LABEL] >> 8)
        self._following = np.where(np.r_[continues[1:], False], np.arange(1, len(lines) + 1), -1)[: len(lines)]
        self._join_by_label(continues)
        heads = np.flatnonzero(~continues)
        self.heads: dict[str, Ints] = {}
        for packed, rows in rows_by_value(lines[heads, NAME]).items():
            name = packed.to_bytes(8, "little").rstrip(b"\0").decode().removesuffix("*")
            self.heads[name] = np.sort(np.r_[self.heads[name], heads[rows]]) if name in self.heads else heads[rows]

    def replicated(self) -> set[str]:
        """The names of the cards that are followed by replicas which were not written out."""
        marks = [heads for name, heads in self.heads.items() if name.startswith("=")]
        if not marks:
            return set()
        starts = np.sort(np.concatenate(list(self.heads.values())))
        before = starts[np.searchsorted(starts, np.concatenate(marks)) - 1]
        return {name for name, heads in self.heads.items() if np.isin(heads, before).any()}

    def _join_by_label(self, continues: np.ndarray) -> None:
        """In a sorted deck a continuation stands anywhere, and repeats the last field of the line that it continues."""
        lines = np.flatnonzero(continues & (self._lines[:, NAME] >> 8 != 0))
        labels, ends = self._lines[lines, NAME] >> 8, self._lines[:, LABEL] >> 8
        if (astray := labels != ends[lines - 1]).any():
            is_mark = (self._lines[:, kernels.STYLE] & kernels.FREE == 0) | np.isin(
                self._lines[:, LABEL] & 255, [*b"+*"]
            )
            waiting = np.setdiff1d(np.flatnonzero((ends != 0) & is_mark), lines[~astray] - 1)
            parents = dict(zip(ends[waiting].tolist(), waiting.tolist(), strict=True))
            moved = [
                (line, parents[label])
                for line, label in zip(lines[astray], labels[astray], strict=True)
                if label in parents
            ]
            for line, _ in moved:
                self._following[line - 1] = -1
            for line, parent in moved:
                self._following[parent] = line

    def fields(self, name: str, count: int, numbers: slice | list[int] | None = None) -> Floats:
        """(cards, count) the fields after the name; NaN where blank. Text is refused in `numbers`, by default all."""
        heads = self.heads.get(name, np.empty(0, np.int64))
        out = np.full((len(heads), count), np.nan)
        tables = self._bytes, self._lines, self._following
        run_blocks(lambda a, b: kernels.card_fields(*tables, heads[a:b], out[a:b]), len(heads), 1 << 14)
        if (text := np.isinf(out[:, slice(None) if numbers is None else numbers]).any(axis=1)).any():
            raise self.error(name, text, "has text where a number belongs")
        return out

    def error(self, name: str, wrong: np.ndarray, problem: str) -> InputError:
        """An error that quotes the first of the cards of a name that are `wrong`."""
        start, stop = self._lines[self.heads[name][wrong.argmax()], [START, STOP]]
        return InputError(f"the card {' '.join(self.data[start:stop].decode('latin-1').split())[:80]!r} {problem}")

    def spans(self, name: str) -> Iterator[list[tuple[int, int]]]:
        """The bytes of each line of each card of a name."""
        bounds, following = self._lines[:, [START, STOP]].tolist(), self._following.tolist()
        for line in self.heads.get(name, np.empty(0)).tolist():
            own = [bounds[line]]
            while (line := following[line]) >= 0 and len(own) <= len(bounds):
                own.append(bounds[line])
            yield own
