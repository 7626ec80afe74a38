"""Saved complexes, maps and models: one versioned .npz each, never a pickle.

A storable class has `to_state()`, which gives nested dicts and lists of arrays and JSON values, and the
classmethod `from_state(state)`. The archive holds each array as a member, and the rest in a JSON header.
"""

import json
import pkgutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, is_archive, replacing
from simplexnet.topology.complex import Complex

FORMAT_VERSION = 1

# Only these classes are ever built from a file. The keys are part of the format.
MAPS = {
    "PLMap": "simplexnet.maps.plmap",
    "SimplicialMap": "simplexnet.maps.simplicial",
    "Chain": "simplexnet.maps.chain",
}
MODELS = {
    "HNNRegressor": "simplexnet.learn.tabular.estimators",
    "HNNClassifier": "simplexnet.learn.tabular.estimators",
    "HNNForecaster": "simplexnet.learn.forecast.forecaster",
}


def save(thing: Any, path: PathLike, lossy: bool = False) -> None:
    """Write a mesh in the format that its suffix names, or any complex, map or fitted model as .npz.

    Parameters
    ----------
    lossy
        Accept a mesh format that cannot hold every digit or field.
    """
    if isinstance(thing, Complex):
        from simplexnet.io.mesh.meshes import save_mesh

        save_mesh(thing, path, lossy)
    elif _kind(thing) is None:
        raise InputError(f"cannot save a {type(thing).__name__}; a network is written by export")
    elif not is_archive(path):
        raise FileError(f"cannot write {path}: a {_kind(thing)} is saved as .npz")
    else:
        write_archive(thing, path)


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
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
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


def _kind(thing: Any) -> str | None:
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
        points = None if value.is_abstract else value.points
        return {"complex": _encode([value.blocks, points, value.point_data, value.cell_data], arrays)}
    if kind := _kind(value):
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
            return Complex(*_decode(parts, archive))
        case {"object": kind, "state": state}:
            cls = pkgutil.resolve_name(f"{(MAPS | MODELS)[kind]}:{kind}")
            return cls.from_state(_decode(state, archive))
    return value
