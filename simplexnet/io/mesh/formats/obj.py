"""Wavefront OBJ."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simplexnet._base.arrays import in_space, ranges
from simplexnet._base.checks import Floats, Ints
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import after, chains, ragged
from simplexnet.io.mesh.fields import COLOR, as_fractions, color_of, normals_of
from simplexnet.io.mesh.raw import Edited, Mover, RawMesh, raw_mesh
from simplexnet.io.text.numerals import formatted, vector_words
from simplexnet.io.text.scan import Edit, Lines, contents, syntax_of
from simplexnet.maps.normals import turned_normals
from simplexnet.topology.source import Block

_SYNTAX = syntax_of(continuation=b"\\")
_NOT_READ = {b"vt": "texture coordinates", b"usemtl": "materials", b"vn": "normals", b"g": "groups"}
_NOT_READ |= {b"o": "object names", b"s": "smoothing groups", b"cstype": "free-form curves and surfaces"}


class _Corners(NamedTuple):
    """The corners of the elements under one keyword."""

    lines: Ints  # (elements,)
    sizes: Ints  # (elements,)
    starts: Ints  # (corners,) the byte at which each is written, as v, v/vt, v//vn or v/vt/vn
    vertices: Ints  # (corners,) counted from 0


def read(path: Path) -> RawMesh:
    """Vertices as stored, with their colours; faces, polylines and points."""
    text = _text(path)
    vertex_lines = text.opening_with(b"v")
    points = _points(text, vertex_lines)
    faces = _corners(text, b"f", vertex_lines)
    if len(faces.sizes) and faces.sizes.min() < 3:
        text.require(faces.lines, 4)
    is_other = np.ones(len(text), bool)
    is_other[vertex_lines] = is_other[faces.lines] = False
    elements, others, left_out = ragged(faces.vertices, faces.sizes), np.flatnonzero(is_other), []
    for keyword, corners in (b"l", 2), (b"p", 1):
        if len(others) and len(text.opening_with(keyword, others)):
            lists = _corners(text, keyword, vertex_lines)
            elements += after(elements, chains(lists.vertices, lists.sizes, corners))
    width = int(text.sizes[vertex_lines].min())
    point_data = {COLOR: text.columns(vertex_lines, 4, width)} if width in (7, 8) else {}
    for keyword, what in _NOT_READ.items():
        if len(others) and len(found := text.opening_with(keyword, others)):
            left_out.append(what)
            is_other[found] = False
            others = others[is_other[others]]
    if not elements and len(text.opening_with(b"cstype")):
        raise InputError("it holds free-form curves or surfaces; export it as polygons")
    if not point_data and text.sizes[vertex_lines].max() > 4:
        left_out.append("the numbers that follow some vertices' coordinates")
    return raw_mesh(points, elements, point_data, left_out=left_out)._replace(polygons=True)


def write(mesh: RawMesh, path: Path) -> None:
    """Write every digit. Colours and normals are the only fields that OBJ has."""
    color, normals = color_of(mesh.point_data), normals_of(mesh.point_data)
    vertices = mesh.points if color is None else np.hstack([mesh.points, as_fractions(color)])
    with path.open("wb") as file:
        file.writelines(formatted("v" + " {}" * vertices.shape[1] + "\n", vertices))
        if normals is not None:
            file.writelines(formatted("vn {} {} {}\n", normals))
        file.writelines(mesh.lines(_element_lines(block, normals is not None) for block in mesh.blocks))


def _element_lines(block: Block, has_normals: bool) -> Iterator[bytes]:
    keyword = {"vertex": "p", "line": "l"}.get(block.kind, "f")
    corner = " {}//{}" if keyword == "f" and has_normals else " {}"
    return formatted(keyword + corner * block.nodes.shape[1] + "\n", block.nodes.repeat(corner.count("{"), 1) + 1)


def rewrite(source: Path, motion: Mover) -> Edited:
    """The file with its vertices and normals moved."""
    text = _text(source)
    vertex_lines = text.opening_with(b"v")
    points = _points(text, vertex_lines)
    moved = motion.moved(points)
    edits = [_replacing_vectors(text, vertex_lines, vector_words(moved))]
    if len(normal_lines := text.opening_with(b"vn")):
        edits += _normal_edits(text, vertex_lines, normal_lines, motion.jacobians(points))
    libraries = _named_files(text.data, rb"mtllib", source.parent)
    for library in [source.parent / name for name in libraries]:
        libraries += _named_files(contents(library), rb"map_\w+|bump|disp|decal|refl|norm", source.parent)
    return Edited(lambda path: text.write_edited(path, edits), libraries)


def _replacing_vectors(text: Lines, lines: Ints, words: list[bytes]) -> Edit:
    first = text.first[lines]
    return Edit(text.starts[first + 1], text.starts[first + np.minimum(text.sizes[lines] - 1, 3)], words)


def _normal_edits(text: Lines, vertex_lines: Ints, normal_lines: Ints, jacobians: Floats) -> list[Edit]:
    """Turn each normal as the map turns its vertex. One that several vertices share becomes several."""
    normals = text.columns(normal_lines, 1, 4)
    faces = _corners(text, b"f", vertex_lines)
    if not len(faces.lines) and len(normals) == len(jacobians):  # A point cloud lists them side by side.
        return [_replacing_vectors(text, normal_lines, vector_words(turned_normals(normals, jacobians)))]
    slashes = np.append(np.flatnonzero(text.bytes == ord("/")), len(text.bytes))
    starts = slashes.take(np.searchsorted(slashes, faces.starts) + 1, mode="clip") + 1
    has_normal = starts < text.word_ends(faces.starts)
    starts, lines = starts[has_normal], faces.lines.repeat(faces.sizes)[has_normal]
    used = _resolved(text, starts, text.numbers_at(starts, whole=True), lines, normal_lines)
    pairs, pair_of_corner = np.unique(used * len(jacobians) + faces.vertices[has_normal], return_inverse=True)
    old, vertex = np.divmod(pairs, len(jacobians))
    turned = vector_words(turned_normals(normals[old], jacobians[vertex]))
    changed, firsts, copies = np.unique(old, return_index=True, return_counts=True)
    separator = b"\r\nvn " if b"\r\n" in text.data else b"\nvn "
    words = [separator.join(turned[i : i + n]) for i, n in zip(firsts.tolist(), copies.tolist(), strict=True)]
    edits = [_replacing_vectors(text, normal_lines[changed], words)]
    if len(pairs) > len(changed):
        unused_before = old - np.arange(len(changed)).repeat(copies)
        numbers = (np.arange(len(pairs)) + unused_before + 1)[pair_of_corner]
        edits.append(Edit(starts, starts, [b"%d" % number for number in numbers.tolist()]))
    return edits


def _named_files(data: bytes, keyword: bytes, folder: Path) -> list[str]:
    """The files beside a mesh that lines with `keyword` name. A name may have spaces, or follow options."""
    names = []
    for rest in re.findall(rb"(?im)^[ \t]*(?:" + keyword + rb")[ \t]+([^\r\n]{1,1024})", data):
        words = rest.decode(errors="surrogateescape").replace("\\", "/").split(" ")
        tails = [" ".join(words[start:]).strip() for start in range(len(words))]
        names += [name for name in dict.fromkeys(tails + words) if name and os.path.isfile(folder / name)]  # noqa: PTH113 (never raises)
    return names


def _text(path: Path) -> Lines:
    data = contents(path)
    if b"\0" in data.rstrip(b"\0"):
        raise InputError("it is not plain text, as OBJ must be")
    return Lines(data, _SYNTAX, stop=len(data.rstrip(b"\0")))


def _points(text: Lines, lines: Ints) -> Floats:
    if not len(lines):
        raise InputError("it has no vertices (lines that start with 'v')")
    return in_space(text.columns(lines, 1, 3 if len(lines) > 1 and text.sizes[lines].max() == 3 else 4))


def _corners(text: Lines, keyword: bytes, vertex_lines: Ints) -> _Corners:
    lines = text.opening_with(keyword)
    sizes = text.sizes[lines] - 1
    starts = text.starts[ranges(text.first[lines] + 1, sizes)]
    numbers = text.numbers_at(starts, whole=True)
    backwards = numbers.min(initial=1) < 0
    vertices = _resolved(text, starts, numbers, lines.repeat(sizes) if backwards else None, vertex_lines)
    return _Corners(lines, sizes, starts, vertices)


def _resolved(text: Lines, starts: Ints, numbers: Ints, lines: Ints | None, listed: Ints) -> Ints:
    """Indices from 0 into the `listed` lines. A negative number counts back from its own line."""
    indices = numbers - 1
    if lines is not None:
        indices = np.where(numbers < 0, numbers + np.searchsorted(listed, lines), indices)
    if indices.size and indices.view(np.uint64).max() >= len(listed):
        bad = (indices.view(np.uint64) >= len(listed)).argmax()
        raise text.error(starts[bad], f"has index {numbers[bad]}, out of range 1 to {len(listed)}")
    return indices
