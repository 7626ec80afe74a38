"""SU2's native mesh: one zone or several, each with its boundary markers."""

import re
from pathlib import Path

import numpy as np

from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import CORNERS, element
from simplexnet.io.mesh.connectivity import after
from simplexnet.io.mesh.formats.vtk import cells as vtk_cells
from simplexnet.io.mesh.pieces import merged, named
from simplexnet.io.mesh.raw import Members, Placed, RawMesh, count_of, raw_mesh, top_dimension
from simplexnet.io.text.numerals import formatted
from simplexnet.io.text.scan import Lines, contents, syntax_of, truncated
from simplexnet.topology.source import Block

_SYNTAX = syntax_of(comment=b"%")
_VALUE = re.compile(rb"=[ \t]*([^\r\n%]*)")
_READ = ("NZONE", "IZONE", "NDIME", "NELEM", "NPOIN", "NMARK", "MARKER_TAG", "MARKER_ELEMS")
_KINDS = {vtk_cells.cell_type(kind): kind for kind in CORNERS}  # the linear elements

_Entry = tuple[str, str, Lines]  # a keyword, its value and the lines under it


def read(path: Path) -> RawMesh:
    """The zones side by side. Each marker is a group, and so is each of several zones."""
    data = contents(path).replace(b"\r", b"\n")
    zones: list[list[_Entry]] = [[]]
    found = [(data.rfind(b"\n", 0, match.start()) + 1, match) for match in _VALUE.finditer(data)]
    found = [(start, match) for start, match in found if b"%" not in data[start : match.start()]]
    for (start, match), stop in zip(found, [*(start for start, _ in found[1:]), len(data)], strict=False):
        keyword, value = (part.decode(errors="replace").strip() for part in (data[start : match.start()], match[1]))
        if keyword == "NDIME" and any(entry[0] == "NDIME" for entry in zones[-1]):
            zones.append([])
        zones[-1].append((keyword, value, Lines(data, _SYNTAX, match.end(), stop)))
    stated = next((int(value) for keyword, value, _ in zones[0] if keyword == "NZONE"), 1)
    if stated > len(zones):
        raise truncated(f"its {stated} zones do")
    meshes = list(map(_zone, zones))
    return merged([named(mesh, f"zone_{i}") for i, mesh in enumerate(meshes, 1)] if len(meshes) > 1 else meshes)


def suited(mesh: RawMesh) -> RawMesh:
    """The mesh with only its cells, and the elements on their boundary that are in a group."""
    if (top := top_dimension(mesh.blocks)) < 2 or mesh.points[:, top:].any():
        raise InputError("SU2 holds solids, or cells in the plane z = 0; .vtu holds any mesh")
    kept, dims = mesh.dims == top, mesh.dims
    for group in mesh.groups.values():
        kept[group.elements[dims[group.elements] == top - 1]] = True
    return mesh if kept.all() else mesh.only(kept).without("the elements of lower dimension that are no marker's")


def write(mesh: RawMesh, path: Path) -> None:
    """Write one zone."""
    top, dims = top_dimension(mesh.blocks), mesh.dims
    markers = {name: g.elements[dims[g.elements] < top] for name, g in mesh.groups.items()}
    markers = {re.sub(r"[\s%=]", "_", name): rows for name, rows in markers.items() if len(rows)}

    def lines(block: Block) -> list[bytes]:
        return list(formatted(f"{vtk_cells.cell_type(block.kind)}" + " {}" * block.nodes.shape[1] + "\n", block.nodes))

    cells = mesh.only(dims == top)
    with path.open("wb") as file:
        file.write(f"NDIME= {top}\nNELEM= {cells.n_elements}\n".encode())
        file.writelines(cells.lines(map(lines, cells.blocks)))
        file.write(f"NPOIN= {len(mesh.points)}\n".encode())
        file.writelines(formatted(" ".join(["{}"] * top) + "\n", mesh.points[:, :top]))
        file.write(f"NMARK= {len(markers)}\n".encode())
        for name, rows in markers.items():
            file.write(f"MARKER_TAG= {name}\nMARKER_ELEMS= {len(rows)}\n".encode())
            file.writelines(line for block, _ in mesh.blocks_of(rows) for line in lines(block))


def _zone(entries: list[_Entry]) -> RawMesh:
    values = {keyword: value for keyword, value, _ in entries}
    if missing := [keyword for keyword in ("NDIME", "NELEM", "NPOIN") if keyword not in values]:
        raise InputError(f"it has no {missing[0]}, as an SU2 mesh must")
    placed: list[Placed] = []
    groups: dict[str, Members] = {}
    name = ""
    for keyword, value, text in entries:
        if keyword in ("NPOIN", "NELEM", "MARKER_ELEMS") and len(text) < (count := int(value.split()[0])):
            raise truncated(f"its {count:,} rows under {keyword} do")
        if keyword == "NPOIN":
            points = text.columns(np.arange(count), 0, int(values["NDIME"]))
        elif keyword == "MARKER_TAG":
            name = value
        elif keyword in ("NELEM", "MARKER_ELEMS"):
            if keyword == "MARKER_ELEMS":  # Markers of one name are one group.
                groups[name] = Members(np.r_[groups.get(name, Members()).elements, count_of(placed) + np.arange(count)])
            placed += after(placed, _elements(text, count))
    others = sorted({keyword[:40] for keyword in values if keyword not in _READ})
    mesh = raw_mesh(points, placed, left_out=[f"its entries {', '.join(others[:20])}"] * bool(others), groups=groups)
    return mesh._replace(implied=True)


def _elements(text: Lines, count: int) -> list[Placed]:
    """Each line has VTK's cell type, the nodes, and perhaps a number."""
    types, sizes = text.leading(np.arange(count)), np.zeros(count, np.int64)
    for code in np.unique(types).tolist():
        if code not in _KINDS:
            raise InputError(f"SU2's element type {code} is not supported")
        sizes[types == code] = len(element(_KINDS[code]).nodes)
    return vtk_cells.cells(text.lists(np.arange(count), 1, sizes), sizes, types)
