"""The .node and .ele pair of TetGen, and of Triangle in the plane."""

from pathlib import Path

import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.raw import Fields, Numbering, RawMesh, in_sequence, join, raw_mesh, sized
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import Lines, contents, syntax_of, truncated

MARKER, ATTRIBUTE = "tetgen:ref", "tetgen:attr"
_SYNTAX = syntax_of(spaces=b",")


def read(path: Path) -> RawMesh:
    """Either file of a pair gives the mesh. A .node file alone is a point cloud."""
    nodes, rows, (dim, n_attributes, marked) = _table(_partner(path, ".node"), (3, 0, 0))
    values = nodes.columns(rows, 1, 1 + dim + n_attributes + bool(marked))
    point_data = _fields(values[:, dim : dim + n_attributes], ATTRIBUTE) | _fields(
        values[:, dim + n_attributes :], MARKER
    )
    if path.suffix.lower() == ".node" and not _partner(path, ".ele").exists():
        return raw_mesh(values[:, :dim], [], point_data)
    tags = nodes.columns(rows, 0, 1, whole=True)
    elements, rows, (width, n_attributes) = _table(_partner(path, ".ele"), (4, 0))
    if width not in (3, 6, 4, 10):
        raise InputError(f"its elements have {width} nodes, and TetGen's have 4 or 10")
    indices = Numbering(tags)(elements.columns(rows, 1, 1 + width, whole=True))
    # TetGen and Triangle number the nodes on the edges in their own ways.
    order = {6: [0, 1, 2, 5, 3, 4], 10: [0, 1, 2, 3, 6, 7, 9, 5, 8, 4]}.get(width, slice(None))
    block = sized("tetra" if width in (4, 10) else "triangle", indices[:, order])
    cell_data = _fields(elements.columns(rows, 1 + width, 1 + width + n_attributes), MARKER)
    return raw_mesh(values[:, :dim], in_sequence([block]), point_data, cell_data)


def write(mesh: RawMesh, path: Path) -> None:
    """Write both files, counting from 1."""
    cells = join([block.nodes for block in mesh.blocks]) + 1
    attributes, markers = (_columns(mesh.point_data, name, len(mesh.points)) for name in (ATTRIBUTE, MARKER))
    regions = _columns(mesh.cell_data, MARKER, len(cells))
    for suffix, counts, tables in (
        (".node", [3, attributes.shape[1], markers[:, :1].shape[1]], [mesh.points, attributes, markers[:, :1]]),
        (".ele", [4, regions.shape[1]], [cells, regions]),
    ):
        with _partner(path, suffix).open("wb") as file:
            file.write(" ".join(map(str, [len(tables[0]), *counts])).encode() + b"\n")
            template = "{}" + " {}" * sum(table.shape[1] for table in tables) + "\n"
            file.writelines(formatted(template, np.arange(1, len(tables[0]) + 1), *tables))


def _partner(path: Path, suffix: str) -> Path:
    return (
        path if path.suffix.lower() == suffix else path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
    )


def _table(path: Path, defaults: tuple[int, ...]) -> tuple[Lines, Ints, list[int]]:
    """A file's text, its lines of data, and the numbers that follow their count in the header."""
    text = Lines(contents(path), _SYNTAX)
    if not len(text):
        raise InputError(f"{path.name} is empty")
    count, *header = text.columns(np.arange(1), 0, min(text.sizes[0], 1 + len(defaults)), whole=True)[0].tolist()
    if not 0 <= count < len(text):
        raise truncated(f"the {count:,} rows of {path.name} do")
    return text, np.arange(1, count + 1), header + list(defaults[len(header) :])


def _fields(columns: Array, name: str) -> Fields:
    return {name: narrowed(columns, np.int64, np.float64)} if columns.size else {}


def _columns(fields: Fields, name: str, rows: int) -> Array:
    return fields[name].reshape(rows, -1) if name in fields else np.empty((rows, 0))


def own_side_files(path: Path) -> list[Path]:
    """The two files of a pair are one mesh. A .node file alone is a mesh of its own."""
    return [_partner(path, suffix) for suffix in (".node", ".ele")]
