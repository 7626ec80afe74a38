"""The map that a command is given as files: a saved one, two poses, a grid, or some fields of a result."""

import contextlib
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from simplexnet._base.checks import given
from simplexnet._base.errors import InputError
from simplexnet._base.files import PathLike, is_archive
from simplexnet.io.compressed import content_suffix
from simplexnet.io.grids.load import ONLY_GRIDS, VTK, NoGrid, load_grid
from simplexnet.io.mesh.meshes import MeshFile, by_number, load, load_series
from simplexnet.io.stored import load_stored
from simplexnet.maps.base import Map
from simplexnet.maps.deformation import deformation
from simplexnet.maps.fields import field_map, list_fields, to_point_data
from simplexnet.maps.timed import TimeMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.series import Series
from simplexnet.workflows.subjects import part_of


def read_map(
    path: PathLike,
    deformed: PathLike | None = None,
    fields: Sequence[str] | None = (),
    displacement: str | None = None,
    *,
    step: int | None = None,
    group: str | None = None,
    linear: bool = False,
    average: bool = False,
    box: ArrayLike | None = None,
    vectors: str | None = None,
) -> Any:
    """A map, or the model that an archive holds. Point fields on a grid give a `GridMap`.

    Parameters
    ----------
    fields
        None takes every field of floats.
    step
        Without one, the fields of a result with several steps give a map of time.
    average
        Average cell fields to the nodes.
    box, vectors
        As for `load_grid`.
    """
    suffix, of_mesh = content_suffix(path), given(deformed=deformed, group=group, average=average)
    options: dict[str, Any] = {"displacement": displacement, "step": step, "linear": linear}
    if suffix in ONLY_GRIDS or given(box=box, vectors=vectors):
        f = load_grid(path, fields, box=box, vectors=vectors, **options)
        if of_mesh:
            raise InputError(f"{path} holds no mesh, and these apply to one: {', '.join(of_mesh)}")
        return f
    if suffix in VTK and deformed is None and group is None:
        with contextlib.suppress(NoGrid):
            return load_grid(path, fields, **options)
    chosen = given(deformed=deformed, field=fields or None, displacement=displacement, group=group, average=average)
    if is_archive(path) and not isinstance(saved := load_stored(path), Complex):
        if chosen or linear:
            raise InputError(f"{path} holds no mesh, and these apply to one: {', '.join(chosen) or 'linear'}")
        return saved
    file = MeshFile(path)

    def mesh(number: int) -> Complex:
        return _prepared(file.load(number), fields, group, average)

    if deformed is not None:
        if fields or displacement:
            raise InputError(
                "give a second pose, or fields with --displacement and --field, but not both. "
                "Each field needs its own --field, and two files are time steps only with --times"
            )
        return deformation(mesh(-1 if step is None else step), part_of(load(deformed), group), linear=linear)
    timed = step is None and len(file.times) > 1 and bool(fields or displacement)
    source: Any = Series(file.times, mesh) if timed else mesh(-1 if step is None else step)
    if fields is None:
        fields = [name for name, field in (source.cell_data | source.point_data).items() if field.dtype.kind == "f"]
    if not fields and not displacement:
        raise InputError(f"give a second pose, --displacement NAME or --field NAME. For {path}, {list_fields(source)}")
    return field_map(source, fields, displacement=displacement or False, linear=linear)


def read_steps(
    paths: Sequence[PathLike],
    fields: Sequence[str] = (),
    displacement: str | None = None,
    *,
    times: Sequence[float] | None = None,
    group: str | None = None,
    linear: bool = False,
    average: bool = False,
) -> Any:
    """The map of time of a result that has a file for each step. `times` go with the steps in their order."""
    if not fields and not displacement:
        raise InputError(f"give --displacement NAME or --field NAME. For {paths[0]}, {list_fields(load(paths[0]))}")
    if times is not None and list(times) != sorted(times):
        raise InputError("--times must rise, as the steps do")
    S = load_series(by_number(paths), times=times)
    steps = Series(S.times, lambda step: _prepared(S[step], fields, group, average))
    return field_map(steps, fields, displacement=displacement or False, linear=linear)


def at_time(f: Map, time: float | None) -> Map:
    """The map of space that `--time` takes from a map of time. Any other map must be given none."""
    if isinstance(f, TimeMap) != (time is not None):
        raise InputError("--time goes with a saved map of time, which needs it; for a result, use --step")
    return f.at_time(time) if isinstance(f, TimeMap) and time is not None else f


def _prepared(K: Complex, fields: Sequence[str] | None, group: str | None, average: bool) -> Complex:
    K = part_of(K, group)
    on_cells = K.cell_data.keys() - K.point_data.keys()
    constant = [name for name in (K.cell_data if fields is None else fields) if name in on_cells]
    return to_point_data(K, constant) if average and constant else K
