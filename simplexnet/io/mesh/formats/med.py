"""MED, the HDF5 format of Salome and Code_Aster."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import meshio
import numpy as np

from simplexnet._base.checks import Array, Ints
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet.geometry.elements.orders import mirrored_order, reordered
from simplexnet.geometry.elements.table import shape_of
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.formats.library import raw_to_meshio
from simplexnet.io.mesh.groups import memberships
from simplexnet.io.mesh.raw import NO_ROWS, Fields, Members, RawMesh, Steps, join, raw_mesh
from simplexnet.topology.source import Block

_KINDS = {"PO1": "vertex", "SE2": "line", "SE3": "line3", "SE4": "line4", "TR3": "triangle", "TR6": "triangle6"}
_KINDS |= {"TR7": "triangle7", "QU4": "quad", "QU8": "quad8", "QU9": "quad9", "TE4": "tetra", "T10": "tetra10"}
_KINDS |= {"PY5": "pyramid", "P13": "pyramid13", "PE6": "wedge", "P15": "wedge15", "P18": "wedge18"}
_KINDS |= {"HE8": "hexahedron", "H20": "hexahedron20", "H27": "hexahedron27"}
_BY_MESHIO = b"Mesh created with meshio"  # which writes solids in its own orientation, not MED's


def steps(path: Path) -> Steps:
    """The one mesh of a file with its groups, and its fields on nodes and on elements at each time."""
    path = reading(path).absolute()
    with h5py.File(path, "r") as file:
        at = {
            name: {float(step.attrs["PDT"]): key for key, step in field.items()}
            for name, field in file.get("CHA", {}).items()
        }
    times = sorted({time for own in at.values() if len(own) > 1 for time in own})

    def read(step: int) -> RawMesh:
        with h5py.File(path, "r") as file:
            keys = {
                name: own.get(times[step]) if len(own) > 1 else next(iter(own.values()), None)
                for name, own in at.items()
            }
            return _mesh(file, {name: file["CHA"][name][key] for name, key in keys.items() if key})

    return Steps(times, read)


def write(mesh: RawMesh, path: Path) -> None:
    """Write with meshio. Each set of groups that some nodes or elements are in is a family."""
    # MED would take a point field and a cell field of one name for one field.
    cell_data = {name: field for name, field in mesh.cell_data.items() if name not in mesh.point_data}
    fields = [
        {n: as_columns(f).astype(np.float64) for n, f in own.items() if "/" not in n}
        for own in (mesh.point_data, cell_data)
    ]
    result = raw_to_meshio(
        mesh._replace(blocks=tuple(map(_mirrored, mesh.blocks)), point_data=fields[0], cell_data=fields[1])
    )
    names = [name.replace("/", "_").encode("ascii", "replace").decode()[:80] for name in mesh.groups]
    groups = list(mesh.groups.values())
    if groups:
        on_nodes, node_families = memberships(
            [NO_ROWS if g.nodes is None else g.nodes for g in groups], len(mesh.points)
        )
        on_cells, cell_families = memberships([group.elements for group in groups], mesh.n_elements)
        result.point_data["point_tags"] = on_nodes
        result.cell_data["cell_tags"] = [-on_cells[rows] for _, rows in mesh.spans()]
        result.point_tags = {i: [names[g] for g in own] for i, own in enumerate(node_families) if own}
        result.cell_tags = {-i: [names[g] for g in own] for i, own in enumerate(cell_families) if own}
    meshio.write(path, result, file_format="med")
    with h5py.File(path, "r+") as file:
        file["ENS_MAA/mesh"].attrs.create("DES", np.bytes_("simplexnet"))
        file["ENS_MAA/mesh"].attrs.modify("DIM", max(shape_of(kind).dim for kind, _ in mesh.blocks))
        for field in file["CHA"].values():  # Each component has a name and a unit of 16 characters.
            for key in "NOM", "UNI":
                field.attrs.create(key, np.bytes_(" " * 16 * int(field.attrs["NCO"])))
        for section in ("NOEUD", "ELEME") if groups else ():
            families = file["FAS/mesh"].get(section, {})
            for name in list(families):  # meshio's names may pass the 64 characters that MED allows.
                families.move(name, f"family_{families[name].attrs['NUM']}")


def _mirrored(block: Block) -> Block:
    """MED's solids have the other orientation than the table's."""
    return Block(block.kind, block.nodes[:, mirrored_order(block.kind)]) if shape_of(block.kind).dim == 3 else block


def _mesh(file: Any, fields: dict[str, Any]) -> RawMesh:
    if len(meshes := list(file["ENS_MAA"].items())) != 1:
        raise InputError(f"it holds {len(meshes)} meshes, and only a file of one is supported")
    name, top = meshes[0]
    versions = [top] if "NOE" in top else list(top.values())
    if top.attrs.get("TYP", 0) or top.attrs.get("REP", 0) or len(versions) > 1:
        raise InputError("its mesh is structured, is not Cartesian or changes with time, which is not supported")
    nodes, sections = versions[0]["NOE"], dict(versions[0].get("MAI", {}))
    if unknown := sections.keys() - _KINDS:
        raise InputError(f"MED's element type {min(unknown)} is not supported")
    points = _rows(nodes["COO"], nodes["COO"].attrs["NBR"])
    blocks = [Block(_KINDS[code], _rows(own["NOD"], own["NOD"].attrs["NBR"]) - 1) for code, own in sections.items()]
    if top.attrs.get("DES") != _BY_MESHIO:
        blocks = [_mirrored(reordered("MED", block)) for block in blocks]
    counts = {f"MAI.{code}": len(block.nodes) for code, block in zip(sections, blocks, strict=True)}

    point_data: Fields = {}
    cell_data: Fields = {}
    left_out = []
    for field, step in fields.items():
        if "NOE" in step:
            point_data[field] = _values(file, step["NOE"], len(points))
        parts = {key: _values(file, step[key], count) for key, count in counts.items() if key in step}
        if len(parts) < len(step) - ("NOE" in step) or any(_per_element(step[key]) > 1 for key in parts):
            left_out.append(f"the field {field!r} at the elements' nodes or Gauss points")
        elif parts:
            width = next(iter(parts.values())).shape[1]
            cell_data[field] = join([parts.get(key, np.full((count, width), np.nan)) for key, count in counts.items()])

    families = top["FAS"] if "FAS" in top else file.get(f"FAS/{name}", {})
    tags = join(
        [
            own["FAM"][()] if "FAM" in own else np.zeros(n, int)
            for own, n in zip(sections.values(), counts.values(), strict=True)
        ]
    )
    of_cells = dict(_groups(families.get("ELEME", {}), tags))
    of_nodes = dict(_groups(families.get("NOEUD", {}), nodes["FAM"][()] if "FAM" in nodes else NO_ROWS))
    groups = {group: Members(of_cells.get(group, NO_ROWS), of_nodes.get(group)) for group in of_cells | of_nodes}
    return raw_mesh(points, in_sequence(blocks), point_data, cell_data, left_out, groups)


def _rows(array: Any, count: int) -> Array:
    """MED stores a table column by column."""
    return array[()].reshape(-1, count).T


def _per_element(support: Any) -> int:
    return max(int(part.attrs.get("NGA", 1)) for part in support.values())


def _values(file: Any, support: Any, count: int) -> Array:
    """A field on nodes or on one kind of element, with NaN where its profiles leave some out."""
    result = None
    for profile, part in support.items():
        rows = np.arange(count) if profile == "MED_NO_PROFILE_INTERNAL" else file["PROFILS"][profile]["PFL"][()] - 1
        values = _rows(part["CO"], len(rows))
        result = np.full((count, values.shape[1]), np.nan) if result is None else result
        result[rows] = values
    return np.full((count, 1), np.nan) if result is None else result


def _groups(families: Any, tags: Array) -> Iterator[tuple[str, Ints]]:
    """Each group that some families name, and the rows whose tag is one of those."""
    numbers: dict[str, list[int]] = {}
    for family in families.values():
        for row in family["GRO/NOM"][()] if "GRO" in family else ():
            name = row.tobytes().partition(b"\0")[0].decode(errors="replace").strip()
            numbers.setdefault(name, []).append(family.attrs["NUM"])
    return ((name, np.flatnonzero(np.isin(tags, own))) for name, own in numbers.items())
