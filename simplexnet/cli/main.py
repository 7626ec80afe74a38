"""The `simplexnet` program."""

import contextlib
import importlib
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import typer

from simplexnet._base.errors import SimplexnetError
from simplexnet.cli import commands
from simplexnet.cli.output import announcing_compilation, note

VERBS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


def application(verbs: list[str]) -> typer.Typer:
    """The Typer application with the given verbs."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Turn simplicial complexes into neural networks.")(lambda: None)
    for verb in verbs:
        command = importlib.import_module(f"{commands.__name__}.{verb}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=verb)
        else:
            app.command(verb)(command)
    return app


@contextlib.contextmanager
def _insisting_on_ctrl_c() -> Iterator[None]:
    """Python drops an interrupt that lands in a finaliser, as it often does while a kernel loads. Send it again."""
    usual = sys.unraisablehook

    def resend(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        else:
            usual(dropped)

    sys.unraisablehook = resend
    try:
        yield
    finally:
        sys.unraisablehook = usual


def main(arguments: list[str] | None = None) -> None:
    """Run one command. An error raised on purpose is printed without a traceback."""
    arguments = sys.argv[1:] if arguments is None else arguments
    app = application([verb for verb in VERBS if verb in arguments[:1]] or VERBS)
    try:
        with announcing_compilation(), _insisting_on_ctrl_c():
            app(arguments, prog_name="simplexnet")
    except (SimplexnetError, MemoryError) as error:
        note(f"error: {error or 'out of memory'}")
        sys.exit(1)
