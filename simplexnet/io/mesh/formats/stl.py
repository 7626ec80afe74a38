"""STL, as text or binary. Each triangle has three vertices of its own."""

import re
from pathlib import Path

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.fields import narrowed
from simplexnet.io.mesh.raw import Edited, Mover, RawMesh, join, raw_mesh
from simplexnet.io.text.numerals import formatted, vector_words
from simplexnet.io.text.scan import Edit, Lines, contents, syntax_of, truncated
from simplexnet.topology.source import Block

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_HEADER = 84
_SYNTAX = syntax_of(comment=b"")
_END = re.compile(rb"end\s*solid", re.IGNORECASE)
_TEXT = "facet normal {} {} {}\n outer loop\n" + "  vertex {} {} {}\n" * 3 + " endloop\nendfacet\n"


def read(path: Path) -> RawMesh:
    """The triangles of every solid, not yet welded."""
    points, left_out, _ = _read(contents(path))
    elements = in_sequence([Block("triangle", np.arange(len(points)).reshape(-1, 3))])
    return raw_mesh(points, elements, left_out=left_out)._replace(polygons=True)


def rewrite(source: Path, motion: Mover) -> Edited | None:
    """A text file with its vertices and normals moved, and its solids' names kept."""
    points, _, text = _read(contents(source))
    if text is None or motion.lossy:
        return None
    vertices, facets = text.first[text.opening_with(b"vertex")], text.opening_with(b"facet")
    if (text.sizes[facets] != 5).any():
        return None
    moved, normals = motion.moved(points), text.first[facets] + 2
    edits = [Edit(text.starts[vertices + 1], text.starts[vertices + 3], vector_words(moved))]
    edits.append(Edit(text.starts[normals], text.starts[normals + 2], vector_words(_normals(moved.reshape(-1, 3, 3)))))
    return Edited(lambda path: text.write_edited(path, edits))


def _normals(corners: Array) -> Array:
    return unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))


def _read(data: bytes) -> tuple[Array, list[str], Lines | None]:
    """The corners, what else the file has, and its lines if it is text."""
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if count == 0 and len(data) > _HEADER:  # Writers that stream leave the count at zero.
        count = (len(data) - _HEADER) // _FACET.itemsize * ((len(data) - _HEADER) % _FACET.itemsize == 0)
    spare = len(data) - _HEADER - count * _FACET.itemsize
    # Binary files may start with "solid" too, but text has no zero byte.
    if spare != 0 and data[:1024].lstrip()[:5].lower() == b"solid" and b"\0" not in data[:1024]:
        return _read_text(data)
    if spare < 0:
        raise InputError(f"it is truncated or is not STL: {len(data):,} bytes cannot hold {count:,} triangles")
    facets = np.frombuffer(data, _FACET, count, _HEADER)
    has_colors = bool(facets["attribute"].any()) or b"COLOR=" in data[:_HEADER]
    return facets["corners"].reshape(-1, 3), ["the facets' colours or attributes"] * has_colors, None


def _read_text(data: bytes) -> tuple[Array, list[str], Lines]:
    text = Lines(data, _SYNTAX)
    vertices, facets = text.opening_with(b"vertex"), text.opening_with(b"facet")
    if not _END.search(data, text.starts[text.first[facets.max(initial=0)]]):
        raise truncated("its 'endsolid'")
    if len(vertices) != 3 * len(facets):
        raise InputError(f"its {len(facets):,} facets have {len(vertices):,} vertices, not three each")
    is_named = data[:1024].lower().split()[1:2] not in ([b"mesh"], [b"facet"]) or len(text) > 7 * len(facets) + 2
    return text.columns(vertices, 1, 4), ["the names of its solids"] * is_named, text


def write(mesh: RawMesh, path: Path) -> None:
    """Write binary if float32 loses nothing, and otherwise text with every digit."""
    corners = mesh.points.take(join([block.nodes for block in mesh.blocks]), axis=0)
    normals = _normals(corners)
    with path.open("wb") as file:
        if narrowed(corners, np.float32, np.float64).dtype == np.float32:
            facets = np.zeros(len(corners), _FACET)
            facets["normal"], facets["corners"] = normals, corners
            file.writelines([b"simplexnet".ljust(_HEADER - 4), len(facets).to_bytes(4, "little"), facets.data])
        else:
            file.write(b"solid mesh\n")
            file.writelines(formatted(_TEXT, normals, corners.reshape(-1, 9)))
            file.write(b"endsolid mesh\n")
