"""The XML of legacy DOLFIN, with the mesh functions that lie beside it."""

import glob
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.raw import RawMesh, raw_mesh
from simplexnet.io.text.scan import contents, xml_root
from simplexnet.topology.source import Block

_KINDS = {"interval": ("line", 1), "triangle": ("triangle", 2), "tetrahedron": ("tetra", 3)}


def read(path: Path) -> RawMesh:
    """A mesh. The file mesh_NAME.xml gives the field NAME if it is on vertices or cells."""
    if (mesh := xml_root(contents(path)).find("mesh")) is None or mesh.get("celltype") not in _KINDS:
        raise InputError("it is not a DOLFIN mesh of intervals, triangles or tetrahedra")
    kind, dim = _KINDS[mesh.attrib["celltype"]]
    points = _table(mesh.findall("vertices")[0], list("xyz"[: int(mesh.attrib["dim"])]), float)
    cells = _table(mesh.findall("cells")[0], [f"v{i}" for i in range(dim + 1)], int)
    left_out = [f"its {child.tag}" for child in mesh if child.tag not in ("vertices", "cells") and len(child)]
    fields: dict[int, dict[str, Array]] = {0: {}, dim: {}}
    for file in sorted(path.parent.glob(f"{glob.escape(path.stem)}_*.xml")):
        if (function := xml_root(contents(file)).find("mesh_function")) is None:
            continue
        own = int(function.get("dim", -1))
        if own in fields and len(function) == len(cells if own else points):
            values = _table(function, ["value"], float if function.get("type") in ("double", "float") else int)
            fields[own][file.stem[len(path.stem) + 1 :]] = values
        else:  # DOLFIN numbers facets and edges itself, and the files do not say how.
            left_out.append(f"the mesh function in {file.name}")
    return raw_mesh(points, in_sequence([Block(kind, cells)]), fields[0], fields[dim], left_out)


def _table(parent: Element, columns: list[str], number: type) -> Array:
    """Some attributes of each child, in the order of their indices."""
    indices = np.array([int(child.attrib["index"]) for child in parent])
    if len(indices) != int(parent.get("size", len(indices))) or (np.sort(indices) != np.arange(len(indices))).any():
        raise InputError(f"its {parent.tag} are not numbered from 0 to {int(parent.get('size', len(indices))) - 1}")
    return np.array([[number(child.attrib[name]) for name in columns] for child in parent])[np.argsort(indices)]
