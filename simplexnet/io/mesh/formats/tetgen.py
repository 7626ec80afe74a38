"""The .node and .ele pair of TetGen, and of Triangle in the plane."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from simplexnet._base.arrays import in_space
from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.orders import reordered, stored_order
from simplexnet.io.mesh.connectivity import Numbering, in_sequence, sized
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.groups import with_label_groups
from simplexnet.io.mesh.raw import Edited, Fields, Mover, RawMesh, raw_mesh
from simplexnet.io.text.numerals import formatted, vector_words
from simplexnet.io.text.scan import Edit, Lines, contents, syntax_of, truncated

MARKER, ATTRIBUTE = "tetgen:ref", "tetgen:attr"
_SYNTAX = syntax_of(spaces=b",")


def read(path: Path) -> RawMesh:
    """Either file of a pair gives the mesh. A .node file alone is a point cloud."""
    nodes, rows, (dim, n_attributes, marked) = _table(_partner(path, ".node"), (3, 0, 0))
    values = nodes.columns(rows, 1, 1 + dim + n_attributes + bool(marked))
    attributes, markers = np.split(values[:, dim:], [n_attributes], axis=1)
    point_data = _fields(attributes, ATTRIBUTE) | _fields(markers, MARKER)
    if path.suffix.lower() == ".node" and not _partner(path, ".ele").exists():
        return raw_mesh(values[:, :dim], [], point_data)
    tags = nodes.leading(rows)
    elements, rows, (width, n_attributes) = _table(_partner(path, ".ele"), (4, 0))
    if width not in (3, 6, 4, 10):
        raise InputError(f"its elements have {width} nodes, and TetGen's have 4 or 10")
    indices = Numbering(tags)(elements.columns(rows, 1, 1 + width, whole=True))
    block = reordered("TetGen", sized("tetra" if width in (4, 10) else "triangle", indices))
    cell_data = _fields(elements.columns(rows, 1 + width, 1 + width + n_attributes), MARKER)
    return with_label_groups(raw_mesh(values[:, :dim], in_sequence([block]), point_data, cell_data), MARKER)


def holds(kinds: Collection[str]) -> bool:
    """A file has tetrahedra of one order."""
    return set(kinds) in ({"tetra"}, {"tetra10"})


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """The pair with the coordinates moved and the numbering kept, unless they leave a plane that the file is in."""
    nodes, rows, (dim, _, _) = _table(_partner(source, ".node"), (3, 0, 0))
    if (moved := motion.moved(in_space(nodes.columns(rows, 1, 1 + dim))))[:, dim:].any():
        return None
    edit = Edit(
        nodes.starts[nodes.first[rows] + 1], nodes.starts[nodes.first[rows] + dim], vector_words(moved[:, :dim])
    )

    def write(path: Path) -> None:
        nodes.write_edited(_partner(path, ".node"), [edit])
        if (elements := _partner(source, ".ele")).exists() or path.suffix.lower() == ".ele":
            _partner(path, ".ele").write_bytes(contents(elements))

    return Edited(write)


def write(mesh: RawMesh, path: Path) -> None:
    """Write both files, counting from 1."""
    ((kind, nodes),) = mesh.blocks
    cells = nodes[:, stored_order("TetGen", kind)] + 1
    attributes, markers = (_columns(mesh.point_data, name, len(mesh.points)) for name in (ATTRIBUTE, MARKER))
    regions = _columns(mesh.cell_data, MARKER, len(cells))
    for suffix, counts, tables in (
        (".node", [3, attributes.shape[1], markers[:, :1].shape[1]], [mesh.points, attributes, markers[:, :1]]),
        (".ele", [cells.shape[1], regions.shape[1]], [cells, regions]),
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
