"""Load and save mesh files."""

from pathlib import Path

import numpy as np

from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike, replacing
from simplexnet.topology.complex import Complex
from simplexnet.topology.source import Block, Source


def load(path: PathLike, dim: int | None = None) -> Complex:
    """Read a mesh of triangles, polygons or tetrahedra."""
    import meshio

    if not Path(path).is_file():
        raise FileError(f"cannot read {path}: no such file")
    if Path(path).suffix.lower() == ".obj":
        rows = [line.split() for line in Path(path).read_text().splitlines()]
        faces = [[int(word.split("/")[0]) - 1 for word in row[1:]] for row in rows if row[:1] == ["f"]]
        fans = [(face[0], face[i], face[i + 1]) for face in faces for i in range(1, len(face) - 1)]
        mesh = meshio.Mesh(
            np.array([row[1:4] for row in rows if row[:1] == ["v"]], float), {"triangle": fans}
        )
    else:
        mesh = meshio.read(path)
    kind = next(kind for kind in ("tetra", "triangle", "line", "vertex") if kind in mesh.cells_dict)
    cells, points = mesh.cells_dict[kind].astype(np.int64), mesh.points
    if dim != 3 and not points[:, 2:].any():
        points = points[:, :2]
    cell_data = {name: field[kind] for name, field in mesh.cell_data_dict.items()}
    source = Source((Block(kind, cells),), np.arange(len(cells)))
    return Complex(cells, points, mesh.point_data, cell_data, source=source)


def save_mesh(K: Complex, path: PathLike) -> None:
    """Write a mesh in the format that its suffix names."""
    import meshio

    points = np.pad(K.points, ((0, 0), (0, 3 - K.ambient_dim)))
    cells = {("vertex", "line", "triangle", "tetra")[K.dim]: K.cells}
    with replacing(path) as draft:
        meshio.Mesh(points, cells, K.point_data, {name: [f] for name, f in K.cell_data.items()}).write(draft)
