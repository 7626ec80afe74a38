"""Saved complexes, maps and models: one versioned .npz each, never a pickle.

A storable class has `to_state()`, which gives nested dicts and lists of arrays and JSON values, and the
classmethod `from_state(state)`. The archive holds each array as a member, and the rest in a JSON header.
"""

import json
import pkgutil
from collections.abc import Collection
from typing import Any

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, reading, replacing
from simplexnet.filtering.weighted import WeightedComplex
from simplexnet.topology.complex import Complex, with_parts
from simplexnet.topology.filtered import FilteredComplex
from simplexnet.topology.source import Block, Group, Source

FORMAT_VERSION = 2  # Version 1 has no elements, groups, generations, weights or filtration of a complex.

# Only these classes are ever built from a file. The keys are part of the format.
MAPS = {
    "PLMap": "simplexnet.maps.plmap",
    "SimplicialMap": "simplexnet.maps.simplicial",
    "Chain": "simplexnet.maps.base",
    "Gradient": "simplexnet.maps.base",
    "ElementMap": "simplexnet.maps.elements",
    "GridMap": "simplexnet.maps.grids.grid",
    "TimeMap": "simplexnet.maps.timed",
}
MODELS = {
    "HNNRegressor": "simplexnet.learn.tabular.estimators",
    "HNNClassifier": "simplexnet.learn.tabular.estimators",
    "HNNForecaster": "simplexnet.learn.forecast.forecaster",
    "SimplicialClassifier": "simplexnet.learn.simplicial.classifier",
}


def write_archive(thing: Any, path: PathLike) -> None:
    """Write a complex, a map or a fitted model."""
    arrays: dict[str, Any] = {}
    try:
        header = json.dumps({"simplexnet": FORMAT_VERSION, "content": _encode(thing, arrays)})
    except TypeError as error:
        raise FileError(f"cannot write {path}: only arrays, numbers and text are saved ({error})") from error
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **arrays)


def load_map(path: PathLike) -> Any:
    """Read a map that `save` wrote."""
    return load_stored(path, MAPS)


def load_model(path: PathLike) -> Any:
    """Read a fitted estimator or forecaster that `save` wrote."""
    return load_stored(path, MODELS)


def load_stored(path: PathLike, kinds: Collection[str] = ("Complex", *MAPS, *MODELS)) -> Any:
    """Read a saved object of one of the given kinds."""
    try:
        with reading(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["simplexnet"] > FORMAT_VERSION:
                raise FileError(
                    f"{path} has format version {header['simplexnet']}, from a newer simplexnet; "
                    f"this one reads up to version {FORMAT_VERSION}"
                )
            if (kind := header["content"].get("object", "Complex")) not in kinds:
                raise FileError(f"{path} holds a {kind}, and this needs one of: {', '.join(kinds)}")
            return _decode(header["content"], archive)
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # Damage can surface from zip, NumPy, JSON or the class itself.
        raise FileError(f"{path} is damaged, or was not saved by simplexnet: {error}") from error


def stored_kind(thing: Any) -> str | None:
    """The name under which a map or a model is saved."""
    return next((cls.__name__ for cls in type(thing).__mro__ if cls.__name__ in MAPS | MODELS), None)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON, in which every object has a tag that says how to read it."""
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            if not all(isinstance(item, str) for item in value.flat):
                raise TypeError("an array holds Python objects")
            value = value.astype(str)
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, Complex):
        return {"complex": _encode(_parts(value), arrays)}
    if kind := stored_kind(value):
        return {"object": kind, "state": _encode(value.to_state(), arrays)}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: Any) -> Any:
    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"array": name}:
            return archive[name]
        case {"dict": items}:
            return {key: _decode(item, archive) for key, item in items.items()}
        case {"complex": parts}:
            return _complex(*_decode(parts, archive))
        case {"object": kind, "state": state}:
            cls = pkgutil.resolve_name(f"{(MAPS | MODELS)[kind]}:{kind}")
            return cls.from_state(_decode(state, archive))
    return value


def _parts(K: Complex) -> list[Any]:
    """The arguments of `_complex`."""

    def elements(source: Source, cells: Array) -> list[Any]:
        blocks = [[kind, None if nodes is cells else nodes] for kind, nodes in source.blocks]  # None: the cells
        lower = list(map(elements, source.lower, K.lower))
        return [blocks, source.parents, source.weld, lower, source.polygons]

    groups = {
        n: [g.vertices, g.cells, g.lower, [*map(elements, g.sources, g.lower)], g.number] for n, g in K.groups.items()
    }
    points, source = None if K.is_abstract else K.points, K.source and elements(K.source, K.cells)
    labels = [getattr(K, name, None) for name in ("weights", "filtration")]
    return [K.blocks, points, K.point_data, K.cell_data, source, groups, K.generations, *labels]


def _complex(
    blocks: list[Array],
    points: Array | None,
    point_data: dict[str, Array],
    cell_data: dict[str, Array],
    source: list[Any] | None = None,
    groups: dict[str, list[Any]] | None = None,
    generations: list[Any] | None = None,
    weights: Array | None = None,
    filtration: list[Array] | None = None,
) -> Complex:
    """A complex from its saved parts, each of them checked."""

    def elements(parts: list[Any], cells: Array) -> Source:
        stored, parents, weld, lower, polygons = parts
        own = tuple(Block(kind, cells if nodes is None else nodes) for kind, nodes in stored)
        return Source(own, parents, weld, tuple(map(elements, lower, blocks[1:])), polygons)

    K = Complex(blocks, points, point_data, cell_data, source=elements(source, blocks[0]) if source else None)
    K = K.with_groups(
        {
            name: Group(vertices, cells, tuple(lower), tuple(map(elements, sources, lower)), number)
            for name, (vertices, cells, lower, sources, number) in (groups or {}).items()
        }
    )
    if generations is not None:
        if generations[0].shape != (K.n_vertices,) or generations[0].dtype != np.int64 or int(generations[1]) < 1:
            raise InputError("its generations are not one whole number a vertex")
        K = with_parts(K, generations=(generations[0], int(generations[1])))
    if filtration is not None:
        if [values.shape for values in filtration] != [(count,) for count in K.f_vector]:
            raise InputError("its filtration is not one number a simplex")
        return FilteredComplex.of(K, tuple(filtration))
    if weights is not None and weights.shape != (len(K.simplices(1)),):
        raise InputError("its weights are not one number an edge")
    return K if weights is None else WeightedComplex.of(K, weights)
