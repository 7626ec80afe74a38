"""Write a flat Abaqus file. A group is a node set, with an element set for its cells and a surface for its faces."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from simplexnet._base.checks import Floats, Ints
from simplexnet.geometry.elements.orders import stored_order
from simplexnet.geometry.elements.split import corners
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.assemble import on_boundary
from simplexnet.io.mesh.formats.abaqus.elements import SHELL, SIDES, WRITTEN
from simplexnet.io.mesh.groups import nodes_of
from simplexnet.io.mesh.raw import RawMesh, join, top_dimension
from simplexnet.io.text.numerals import formatted


def holds(kinds: Collection[str]) -> bool:
    """Whether Abaqus has a type for each."""
    return all(kind in WRITTEN for kind in kinds)


def suited(mesh: RawMesh) -> RawMesh:
    """The mesh without its groups' edges of solids, which as elements would be trusses. Their nodes stay in sets."""
    if not mesh.groups:
        return mesh
    groups = {name: group._replace(nodes=nodes_of(mesh, group)) for name, group in mesh.groups.items()}
    stray = _named_boundary(mesh) & (_sides(mesh)[0] < 0)
    return mesh._replace(groups=groups).only(~stray)


def write(mesh: RawMesh, path: Path) -> None:
    """Planar cells are plane-stress elements, and cells on a surface are shells."""
    types = [WRITTEN[kind][0 if mesh.points[:, 2].any() else -1] for kind, _ in mesh.blocks]
    (owners, sides), numbers = _sides(mesh), mesh.ranks + 1
    letters = mesh.each(["E" if SHELL.match(name) else "S" for name in types], np.str_) if mesh.groups else np.empty(0)
    with path.open("wb") as file:
        file.write(b"*HEADING\nsimplexnet\n*NODE\n")
        file.writelines(line + b"\n" for line in node_lines(np.arange(1, len(mesh.points) + 1), mesh.points))
        for (kind, nodes), rows in mesh.blocks_of(np.flatnonzero(owners < 0)):
            file.write(f"*ELEMENT, TYPE={types[[block.kind for block in mesh.blocks].index(kind)]}\n".encode())
            entries = [",\n{}" if column == 15 else ", {}" for column in range(nodes.shape[1])]  # 16 a line
            table = nodes[:, stored_order("Abaqus", kind)] + 1
            file.writelines(formatted("{}" + "".join(entries) + "\n", numbers[rows], table))
        for name, group in mesh.groups.items():
            label, is_face = _label(name), owners[group.elements] >= 0
            file.writelines(_set(f"*NSET, NSET={label}", nodes_of(mesh, group) + 1))
            file.writelines(_set(f"*ELSET, ELSET={label}", numbers[group.elements[~is_face]]))
            if len(faces := group.elements[is_face]):
                listed = zip(
                    numbers[owners[faces]].tolist(), letters[owners[faces]], sides[faces].tolist(), strict=True
                )
                file.write(f"*SURFACE, NAME={label}, TYPE=ELEMENT\n".encode())
                file.writelines(f"{number}, {letter}{side + 1}\n".encode() for number, letter, side in listed)


def node_lines(tags: Ints, points: Floats) -> list[bytes]:
    """CalculiX reads only a number's first 20 characters, so no exponent may come after them."""

    def word(x: float) -> str:
        return np.format_float_positional(x) if 1e-40 < abs(x) < 1e-4 else repr(x)

    rows = zip(tags.tolist(), points.tolist(), strict=True)
    return [", ".join([str(tag), *map(word, row)]).encode() for tag, row in rows]


def _named_boundary(mesh: RawMesh) -> np.ndarray:
    """(elements,) whether each is in a group and lies on a larger element."""
    in_group = np.zeros(mesh.n_elements, bool)
    for group in mesh.groups.values():
        in_group[group.elements] = True
    return in_group & on_boundary(mesh) if mesh.groups else in_group


def _sides(mesh: RawMesh) -> tuple[Ints, Ints]:
    """(elements,) for one that a group has as a face of a cell: that cell's row, and which face. Otherwise -1."""
    found, top = np.full((2, mesh.n_elements), -1), top_dimension(mesh.blocks)
    for block, rows in mesh.blocks_of(np.flatnonzero(_named_boundary(mesh) & (mesh.dims == top - 1))):
        wanted, used = np.sort(corners(block)), np.zeros(len(mesh.points), bool)
        used[wanted] = True
        faces, owners = [wanted], [np.full((len(wanted), 2), -1)]
        for (kind, nodes), span in mesh.spans():
            for number, side in enumerate(SIDES.get(shape_of(kind).name, ()) if shape_of(kind).dim == top else ()):
                if len(side) == wanted.shape[1]:
                    near = np.flatnonzero(used[nodes[:, side]].all(axis=1))
                    faces.append(np.sort(nodes[near][:, side]))
                    owners.append(np.column_stack([span.start + near, np.full(len(near), number)]))
        same = np.unique(join(faces), axis=0, return_inverse=True)[1]
        owner_of = np.empty((same.max() + 1, 2), np.int64)
        owner_of[same] = join(owners)
        found[:, rows] = owner_of[same[: len(wanted)]].T
    return found[0], found[1]


def _label(name: str) -> str:
    text = re.sub(r'[",=*\x00-\x1f]', "_", name)
    return text if re.fullmatch(r"[A-Za-z][\w-]*", text) else f'"{text}"'


def _set(keyword: str, numbers: Ints) -> Iterator[bytes]:
    if len(numbers):
        yield keyword.encode() + b"\n"
        for table in np.split(numbers, [len(numbers) // 8 * 8]):
            width = min(len(table), 8)
            yield from formatted(", ".join(["{}"] * width) + "\n", table.reshape(-1, width)) if width else ()
