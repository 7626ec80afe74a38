"""The options and the last step of every command that writes a map."""

from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given, one_of
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import is_archive
from simplexnet.nets.export.runtime import SUFFIXES, read_metadata
from simplexnet.nets.forms import FORMS

Form = Annotated[str, typer.Option(help="The network: routed, two-layer or relu.")]
Float32 = Annotated[bool, typer.Option("--float32", help="Compute in float32, and report the error that adds.")]
Origin = Annotated[bool, typer.Option("--origin", help="Measure from a recorded origin, for float32.")]
Reach = Annotated[float | None, typer.Option(help="How far from the mesh a network goes with nearest or extend.")]
Outside = Annotated[str | None, typer.Option(help="For points outside: raise, nan, nearest or extend.")]
Tolerance = Annotated[float | None, typer.Option(help="How far from the mesh a point still counts as inside.")]


def check_output(output: Path, form: str = "routed") -> None:
    """Refuse a place or a form that a map or a model cannot be written in, before the work is done."""
    one_of(form, FORMS, "--form")
    if not is_archive(output) and output.suffix.lower() not in SUFFIXES:
        raise FileError(f"cannot write {output}: save as .npz, or export as {', '.join(SUFFIXES)}")
    check_folder(output)


def check_folder(output: Path) -> None:
    """Refuse an output whose folder does not exist."""
    if not output.parent.is_dir():
        raise FileError(f"cannot write {output}: there is no folder {output.parent}")


def write_model(model: Any, output: Path) -> None:
    """Save a fitted model as .npz, or export it as a network."""
    from simplexnet.io.save import save
    from simplexnet.nets.export.export import export

    (save if is_archive(output) else export)(model, output)


def write_map(f: Any, output: Path, form: str = "routed", float32: bool = False, **options: Any) -> dict[str, Any]:
    """Save a map as .npz, or compile it with `options` and export it. Returns the facts to report."""
    if is_archive(output):
        from simplexnet.io.save import save

        if unused := given(form=None if form == "routed" else form, float32=float32, **options):
            raise InputError(f"{output} would hold the map, and these apply to a network: {', '.join(unused)}")
        save(f, output)
        facts = f.describe()
    else:
        import torch

        from simplexnet.nets.compile import compile
        from simplexnet.nets.export.export import export

        export(compile(f, form, torch.float32 if float32 else torch.float64, **given(**options)), output)
        facts = read_metadata(output)
    return {"output": output, "bytes": output.stat().st_size} | facts
