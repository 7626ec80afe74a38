"""The `simplexnet` program."""

import contextlib
import functools
import importlib
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from simplexnet import __version__
from simplexnet._base.errors import SimplexnetError
from simplexnet._base.files import job
from simplexnet.cli import commands
from simplexnet.cli.output import announcing_compilation, note

VERBS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
OUTPUTS = {"--output", "--plot", "--save"}  # Every other path that a command is given is an input.


def application(verbs: list[str]) -> typer.Typer:
    """The Typer application with the given verbs, each under the writing rule.

    A module whose result is a new version of one input, which may then be replaced, names that argument in `EDITS`.
    """
    settings = {"help_option_names": ["--help", "-h"]}
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, context_settings=settings
    )
    app.callback()(_program)
    for verb in verbs:
        module = importlib.import_module(f"{commands.__name__}.{verb}")
        command, edits = module.command, getattr(module, "EDITS", "")
        if isinstance(command, typer.Typer):
            app.add_typer(group := typer.Typer(no_args_is_help=True, help=command.info.help), name=verb)
            for leaf in command.registered_commands:
                group.command(leaf.name)(_as_job(leaf.callback, edits))
        else:
            app.command(verb)(_as_job(command, edits))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print("simplexnet", __version__)
        raise typer.Exit


def _program(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn simplicial complexes into neural networks."""


def _as_job(run: Any, edits: str) -> Callable[..., None]:
    """The command `run`, refused before it starts if it would write to one of its inputs."""
    outputs = {
        name
        for name, hint in get_type_hints(run, include_extras=True).items()
        for option in getattr(hint, "__metadata__", ())
        if OUTPUTS & {option.default, *(option.param_decls or ()), f"--{name}"}
    }

    @functools.wraps(run)
    def guarded(**values: Any) -> None:
        def paths(names: Iterable[str]) -> list[Path]:
            given = (values[name] if isinstance(values[name], list) else [values[name]] for name in names)
            return [value for listed in given for value in listed if isinstance(value, Path)]

        with job(paths(values.keys() - outputs - {edits}), paths(outputs), values.get(edits)):
            for output in paths(outputs):
                from simplexnet.io.mesh.writing import check_beside

                check_beside(output)
            run(**values)

    return guarded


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
