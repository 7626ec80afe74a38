"""simplexnet approximate"""

import contextlib
import functools
import pkgutil
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError, SimplexnetError
from simplexnet._base.files import is_archive, reading
from simplexnet._base.reports import silent
from simplexnet.cli.grids import corners
from simplexnet.cli.meshes import Step
from simplexnet.cli.networks import Float32, Form, Origin, Outside, Reach, check_output, write_map
from simplexnet.cli.output import Json, Output, progress, report

_FUNCTION = "A formula, module:function, file.py:function or a saved map"
_LARGE = 10_000  # cells, from which on the report says what a higher degree would save


def command(
    g: Annotated[str, typer.Option("--map", help=f'{_FUNCTION} or grid file, such as "x, y, 0.1*sin(6*x)".')],
    eps: Annotated[float, typer.Option(help="The greatest error, as a distance in output units.")],
    output: Output,
    mesh: Annotated[Path | None, typer.Argument(help="The domain. A saved map with none gets a cage.")] = None,
    box: Annotated[
        str | None,
        typer.Option(help="A box as the domain, or that a .npy table spans: a range an axis, as in 0:1,-2:2."),
    ] = None,
    dim: Annotated[int | None, typer.Option(help="3 keeps a flat mesh's z, for a map that reads it.")] = None,
    degree: Annotated[int, typer.Option(help="Of the polynomial on each cell: 1, 2 or 3.")] = 1,
    stretch: Annotated[bool, typer.Option(help="Let cells grow long where the map is straight.")] = True,
    target: Annotated[Path | None, typer.Option(help="A mesh to map into, by a simplicial map.")] = None,
    method: Annotated[str | None, typer.Option(help="With a target: local, or the paper's barycentric.")] = None,
    domain_homeomorphism: Annotated[
        str | None, typer.Option(help=f"{_FUNCTION}, from the domain onto a curved space.")
    ] = None,
    target_homeomorphism: Annotated[
        str | None, typer.Option(help=f"{_FUNCTION}, from the target onto a curved space.")
    ] = None,
    lipschitz: Annotated[float | None, typer.Option(help="A bound on a function's slope, for a proof.")] = None,
    curvature: Annotated[float | None, typer.Option(help="A bound on its second derivative, for a proof.")] = None,
    prove: Annotated[bool, typer.Option(help="Prove a formula's error, or only sample it.")] = True,
    samples: Annotated[int | None, typer.Option(help="Points spread over the domain for a sampled error.")] = None,
    max_cells: Annotated[int | None, typer.Option(help="The budget of cells.")] = None,
    max_evaluations: Annotated[int | None, typer.Option(help="The budget of points to call the map on.")] = None,
    form: Form = "routed",
    float32: Float32 = False,
    origin: Origin = False,
    outside: Outside = None,
    reach: Reach = None,
    step: Step = -1,
    as_json: Json = False,
) -> None:
    """Turn a formula, a function or a fine map into a network that is within a given error of it."""
    from simplexnet.geometry.meshing import shapes
    from simplexnet.io.grids.load import is_grid
    from simplexnet.io.mesh.meshes import load
    from simplexnet.maps.approximate import approximate
    from simplexnet.workflows.results import read_map

    check_output(output, form)
    if degree > 1 and form != "routed":
        raise InputError(f"the {form} form is piecewise linear, so it needs --degree 1")
    span, table = corners(box), g.lower().endswith(".npy")
    is_file = is_grid(g) or is_archive(g)
    if (mesh is not None and box is not None and not table) or (mesh is None and box is None and not is_file):
        raise InputError("give the domain either as a mesh file or as a box, such as --box 0:1,0:1")
    K = load(mesh, dim, step=step) if mesh is not None else None if span is None or table else shapes.box(*span)
    with _importing_from_here(), progress() as show:
        options = given(
            target=target and load(target),
            method=method,
            domain_homeomorphism=domain_homeomorphism and _function(domain_homeomorphism),
            target_homeomorphism=target_homeomorphism and _function(target_homeomorphism),
            lipschitz=lipschitz,
            curvature=curvature,
            samples=samples,
            max_cells=max_cells,
            max_evaluations=max_evaluations,
            outside=outside,
        )
        function = read_map(g, box=span if table else None) if is_grid(g) else _function(g)
        run = functools.partial(approximate, function, K, eps, prove=prove)
        f = run(degree=degree, stretch=stretch, progress=show, **options)
        worth_trying = degree == 1 and not {"target", "max_evaluations"} & set(options) and samples != 0
        savings = _savings(run, f) if worth_trying else {}
    report(write_map(f, output, form, float32, origin=origin, reach=reach) | savings, as_json)


def _savings(run: Callable[..., Any], f: Any) -> dict[str, str]:
    """What the higher degrees would take, where `f` is large and they store under half its values."""
    cells, facts = len(f.domain.cells), {}
    for degree in (2, 3) if cells >= _LARGE else ():
        with contextlib.suppress(SimplexnetError):  # A kink costs as many cells at any degree.
            other = run(degree=degree, max_cells=cells // degree**f.domain.dim, progress=silent)
            if (saving := len(f.values) / len(other.values)) >= 2:
                facts[f"with_degree_{degree}"] = f"{len(other.domain.cells):,} cells, {saving:.3g} times fewer values"
    return facts


def _function(text: str) -> Any:
    """What an option names. No formula holds a colon or ends in .npz, so the three cannot be confused."""
    if is_archive(text):
        from simplexnet.io.stored import load_map

        return load_map(text)
    if not (named := re.fullmatch(r"(.+\.py|[\w.]+):([\w.]+)", text.strip())):
        return text
    try:
        return (
            runpy.run_path(str(reading(named[1])))[named[2]]
            if named[1].endswith(".py")
            else pkgutil.resolve_name(named[0])
        )
    except (ImportError, OSError, AttributeError, KeyError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot load {text}: {type(error).__name__}: {error}") from error


@contextlib.contextmanager
def _importing_from_here() -> Iterator[None]:
    """Let `module:function` name a module in the current folder, as `python -m` would."""
    sys.path.append(folder := str(Path.cwd()))
    try:
        yield
    finally:
        sys.path.remove(folder)
