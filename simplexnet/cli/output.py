"""What commands print. Results go to standard output; notes and progress to standard error."""

import contextlib
import json
import math
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from numba.core import event

from simplexnet._base.reports import Progress

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
Lossy = Annotated[bool, typer.Option("--lossy", help="Accept a format that cannot hold every digit or field.")]
MaxCells = Annotated[int, typer.Option(help="Refuse a result with more cells.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write; its suffix sets the format.")]


def note(text: str) -> None:
    """Say something that is not part of the result."""
    print(printable(text), file=sys.stderr)


def report(facts: Mapping[str, Any], as_json: bool) -> None:
    """Print named results. A nested mapping is indented, and a list of mappings is a table."""
    plain = _plain(facts)
    print(json.dumps(plain, indent=2) if as_json else printable("\n".join(_lines(plain))))


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Yield a function that shows one line on the state of a long job."""
    if not sys.stderr.isatty():
        yield note
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(printable(text)))


class _CompilationNotice(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said:
            note("Compiling kernels for this machine; later runs reuse them.")
        self.said = True

    def on_end(self, compilation: Any) -> None:
        pass


def announcing_compilation() -> contextlib.AbstractContextManager[None]:
    """Explain the wait when a kernel is not yet in the cache."""
    return event.install_listener("numba:compile", _CompilationNotice())


def printable(text: str) -> str:
    """Names come from users' files, and must not reach the terminal as control codes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _plain(value: Any) -> Any:
    """`value` in the types that strict JSON has."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, int | float | None) else str(value)


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        label = indent + (name if indent else name.replace("_", " "))
        if name == "output_names" and not indent:
            value = {field: _columns(span, field == facts.get("displacement")) for field, span in value.items()}
        if isinstance(value, dict) and value:
            yield label
            yield from _lines(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield label
            rows = [list(value[0]), *([_text(item) for item in row.values()] for row in value)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield from (f"{indent}  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        else:
            yield f"{label:<{len(indent) + width}}  {_text(value)}"


def _columns(span: list[int], displaced: bool) -> str:
    start, stop = span
    text = f"column {start}" if stop == start + 1 else f"columns {start} to {stop - 1}"
    return f"{text}, the displaced position" if displaced else text


def _text(value: Any) -> str:
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(f"({_text(item)})" if isinstance(item, list) else _text(item) for item in value)
    return str(value)
