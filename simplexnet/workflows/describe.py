"""What is in a file: the facts that `simplexnet info` shows."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike, is_archive
from simplexnet.io.compressed import content_suffix
from simplexnet.io.stored import load_stored
from simplexnet.nets.export.runtime import SUFFIXES, read_metadata
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Group


def describe_file(path: PathLike, field: int = 2, step: int = -1) -> dict[str, Any]:
    """The facts about a mesh, a NIfTI image, a saved map or model, or an exported network.

    Betti numbers are over the integers modulo the prime `field`.
    """
    if Path(path).suffix.lower() in SUFFIXES:
        return {"kind": "network", **read_metadata(path)}
    if is_archive(path):
        thing = load_stored(path)
        if isinstance(thing, Complex):
            return describe_complex(thing, field)
        facts = thing.describe() if hasattr(thing, "describe") else {"parameters": thing.get_params(deep=False)}
        return {"kind": type(thing).__name__, **facts}
    if content_suffix(path) == ".nii":
        return {"kind": "image", **_describe_image(path, step)}
    from simplexnet.io.mesh.meshes import MeshFile

    K = (file := MeshFile(path)).load(step)
    times = {"times": file.times, "step": step % len(file.times)} if file.times else {}
    return describe_complex(K, field) | times | {"not_loaded": list(file.origin_of(K).left_out)}


def _describe_image(path: PathLike, step: int) -> dict[str, Any]:
    """The map that a NIfTI file gives. Vectors of unclear meaning are described as plain numbers."""
    from simplexnet.io.grids.load import load_grid

    try:
        return load_grid(path, step=None if step == -1 else step).describe()
    except FileError as error:
        return load_grid(path, vectors="none", step=step).describe() | {"note": str(error)}


def describe_complex(K: Complex, field: int = 2) -> dict[str, Any]:
    """Counts, measure, Betti numbers, defects and fields."""
    from simplexnet.topology.defects import defects
    from simplexnet.topology.homology import betti_numbers
    from simplexnet.topology.quality import cell_quality

    facts: dict[str, Any] = {"kind": "mesh" if K.dim else "point cloud", **counts(K), "f_vector": K.f_vector}
    if K.source is not None:
        stored: Counter[str] = Counter()
        for block in K.source.blocks:
            stored[block.kind.partition("_")[0] if block.kind.startswith("polyhedron") else block.kind] += len(
                block.nodes
            )
        facts["stored_elements"] = dict(stored)
    if not K.is_abstract:
        facts["bounds"] = [K.points.min(axis=0), K.points.max(axis=0)]
        if K.dim:
            quality = cell_quality(K)
            facts |= {"measure": K.measures.sum(), "quality": {"worst": quality.min(), "mean": quality.mean()}}
    return facts | {
        "betti": betti_numbers(K, field),
        "defects": defects(K),
        "point_data": _shapes(K.point_data),
        "cell_data": _shapes(K.cell_data),
        "groups": {name: _size(group) for name, group in K.groups.items()},
    }


def _size(group: Group) -> str:
    sizes = {"cells": len(group.cells), "lower elements": sum(source.n_elements for source in group.sources)}
    return ", ".join(
        f"{count:,} {what}" for what, count in (sizes | {"vertices": len(group.vertices)}).items() if count
    )


def counts(K: Complex) -> dict[str, Any]:
    """The size and dimensions of a complex."""
    facts = {"vertices": K.n_vertices, "cells": len(K.cells), "cell_dimension": K.dim}
    return facts if K.is_abstract else facts | {"ambient_dimension": K.ambient_dim}


def _shapes(fields: Mapping[str, Array]) -> dict[str, str]:
    return {name: " x ".join([*map(str, field.shape[1:]), field.dtype.name]) for name, field in fields.items()}
