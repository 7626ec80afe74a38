"""Reading whatever a file holds, for the commands that take several kinds of file."""

from pathlib import Path
from typing import Any

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError
from simplexnet._base.files import Origin, PathLike, is_archive
from simplexnet.io.compressed import content_suffix
from simplexnet.io.mesh.meshes import MeshFile, load
from simplexnet.io.points import TEXT, holds_points, read_columns, read_points
from simplexnet.io.stored import load_stored
from simplexnet.topology.complex import Complex
from simplexnet.topology.subcomplexes import compact, subcomplex

GRAPH_READERS = {".graphml": "read_graphml", ".gexf": "read_gexf", ".gml": "read_gml"}


def read_shape(path: PathLike, step: int = -1) -> Array | Complex:
    """The rows of a file of points, or the complex in a mesh file."""
    return read_points(path) if holds_points(path) else load(path, step=step)


def read_targets(path: PathLike, step: int = -1) -> Array | Complex:
    """As `read_shape`, for the values of a map, whose columns may have any names."""
    return read_columns(path, any_names=True) if content_suffix(path) in TEXT else read_shape(path, step)


def read_part(path: PathLike, step: int = -1, group: str | None = None) -> tuple[Complex, Origin]:
    """A mesh or one of its groups, with the files that it came from and what else they have."""
    K = (file := MeshFile(path)).load(step)
    files, left_out = file.origin_of(K)
    if group is None:
        return K, Origin(files, left_out)
    return part_of(K, group), Origin(files, (*left_out, f"all that is not in the group {group!r}"))


def part_of(K: Complex, group: str | None) -> Complex:
    """A named group of a mesh, or all of it."""
    return K if group is None else compact(subcomplex(K, group))


def read_subject(path: PathLike, as_graph: bool, step: int = -1) -> Any:
    """A saved map or model, a graph's clique complex, a mesh or points.

    With `as_graph`, a table gives the graph of its "source" and "target" columns, or else its TMFG.
    """
    suffix = Path(path).suffix.lower()
    if is_archive(path):
        return load_stored(path)
    if suffix not in GRAPH_READERS and not (as_graph and content_suffix(path) in TEXT):
        return read_shape(path, step)
    import networkx as nx

    from simplexnet.io.convert import from_networkx
    from simplexnet.io.tables.tables import Table

    if suffix in GRAPH_READERS:
        try:
            graph = getattr(nx, GRAPH_READERS[suffix])(path)
        except Exception as error:  # A damaged file fails in networkx or the XML parser in many ways.
            raise FileError(f"cannot read {path}: {error}") from error
        return from_networkx(graph)
    table = Table(path)
    if {"source", "target"} <= table.places.keys():
        return from_networkx(nx.from_pandas_edgelist(table.frame(["source", "target"])))
    from simplexnet.workflows.filtering import filter_table

    return filter_table(table).complex
