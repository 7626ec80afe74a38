"""STL, as text or binary. Each triangle has three vertices of its own."""

import re
from pathlib import Path

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.raw import RawMesh, in_sequence, join, raw_mesh
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import Lines, contents, syntax_of, truncated
from simplexnet.topology.source import Block

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_HEADER = 84
_SYNTAX = syntax_of(comment=b"")
_END = re.compile(rb"end\s*solid", re.IGNORECASE)
_TEXT = "facet normal {} {} {}\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet\n"


def read(path: Path) -> RawMesh:
    """The triangles of every solid, not yet welded."""
    data = contents(path)
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if count == 0 and len(data) > _HEADER:  # Writers that stream leave the count at zero.
        count = (len(data) - _HEADER) // _FACET.itemsize * ((len(data) - _HEADER) % _FACET.itemsize == 0)
    spare = len(data) - _HEADER - count * _FACET.itemsize
    # Binary files may start with "solid" too, but text has no zero byte.
    if spare != 0 and data[:1024].lstrip()[:5].lower() == b"solid" and b"\0" not in data[:1024]:
        points = _read_text(data)
    elif spare >= 0:
        points = np.frombuffer(data, _FACET, count, _HEADER)["corners"].reshape(-1, 3)
    else:
        raise InputError(f"it is truncated or is not STL: {len(data):,} bytes cannot hold {count:,} triangles")
    return raw_mesh(points, in_sequence([Block("triangle", np.arange(len(points)).reshape(-1, 3))]))


def _read_text(data: bytes) -> Array:
    text = Lines(data, _SYNTAX)
    vertices, facets = text.opening_with(b"vertex"), text.opening_with(b"facet")
    if not _END.search(data, text.starts[text.first[facets.max(initial=0)]]):
        raise truncated("its 'endsolid'")
    if len(vertices) != 3 * len(facets):
        raise InputError(f"its {len(facets):,} facets have {len(vertices):,} vertices, not three each")
    return text.columns(vertices, 1, 4)


def write(mesh: RawMesh, path: Path) -> None:
    """Write binary if float32 loses nothing, and otherwise text with every digit."""
    corners = mesh.points.take(join([block.nodes for block in mesh.blocks]), axis=0)
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    with path.open("wb") as file:
        if narrowed(corners, np.float32, np.float64).dtype == np.float32:
            facets = np.zeros(len(corners), _FACET)
            facets["normal"], facets["corners"] = normals, corners
            file.writelines([b"simplexnet".ljust(_HEADER - 4), len(facets).to_bytes(4, "little"), facets.data])
        else:
            file.write(b"solid mesh\n")
            file.writelines(formatted(_TEXT, normals, corners.reshape(-1, 9)))
            file.write(b"endsolid mesh\n")
