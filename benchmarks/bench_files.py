"""Loading meshes beside trimesh and meshio, and the file commands.

The targets are 2 for OBJ, and at least 1 / 1.3 for the other formats. `load` also splits cells and
removes repeats, which the peers do not.
"""

import tempfile
from pathlib import Path

import meshio
import numpy as np
import trimesh

import simplexnet as sn
from benchmarks.common import DATA, Row, command, seconds
from simplexnet.io.warp import warp_file

CELLS = {"small": 2_000, "usual": 200_000, "large": 2_000_000}
SAMPLES = Path(__file__).resolve().parents[1] / "meshes"
PUBLIC = ["stanford-bunny.obj", "horse_ref.obj", "spot.obj", "bunny10k_textured.ply", "featuretype.STL"]
PUBLIC += ["CesiumMilkTruck.glb", "bunny.mesh", "rockerarm.mesh", "ge_bracket.vtu", "armadillo-598-rest.vtk"]
PUBLIC += ["ex28.msh", "cuubat.msh", "mesh_domains.xdmf", "extruded_hex_mesh.inp", "octahedron.node"]
SURFACE_FILES = {"a.obj": {}, "a.off": {}, "a.ply": {}, "text.ply": {"encoding": "ascii"}, "a.stl": {}, "a.glb": {}}
VOLUME_FILES = {"a.vtu": {}, "a.vtk": {}, "a.xdmf": {}, "a.mesh": {}, "a.meshb": {}, "a.inp": {}, "a.node": {}}
VOLUME_FILES |= {"a.msh": {"file_format": "gmsh"}, "text.msh": {"file_format": "gmsh", "binary": False}}


def loading(path, label):
    """Ours beside the library that reads this format. STL and glTF are welded by both."""
    suffix = path.suffix.lower()
    if suffix in (".obj", ".off", ".ply", ".stl", ".glb"):
        options = {"process": suffix in (".stl", ".glb"), "skip_materials": True}
        peer, theirs = "trimesh", seconds(lambda: trimesh.load_mesh(path, **options))
    else:
        peer, theirs = "meshio", seconds(lambda: meshio.read(path, "gmsh" if suffix == ".msh" else None))
    return Row(f"load {label}", seconds(lambda: sn.load(path)), peer=peer, theirs=theirs)


def run(size):
    rng = np.random.default_rng(0)
    sheet = sn.box([0, 0], [1, 1], round((CELLS[size] / 2) ** 0.5))
    surface = trimesh.Trimesh(np.column_stack([sheet.points, rng.random(sheet.n_vertices)]), sheet.cells, process=False)
    solid = sn.box([0, 0, 0], [1, 1, 1], round((CELLS[size] / 6) ** (1 / 3)))
    points = solid.points + rng.normal(0, 1e-4, solid.points.shape)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, options in SURFACE_FILES.items():
            surface.export(folder / file, **options)
            yield loading(folder / file, f"{file}, {len(sheet.cells):,} triangles")
        for file, options in VOLUME_FILES.items():
            meshio.write(folder / file, meshio.Mesh(points, [("tetra", solid.cells.copy())]), **options)
            yield loading(folder / file, f"{file}, {len(solid.cells):,} tetrahedra")
        if size == "usual" and DATA.is_dir():
            yield from (loading(DATA / "meshes" / file, file) for file in PUBLIC)

        cage = sn.box([-1, -1, -1], [2, 2, 2], 8)
        f = sn.PLMap(cage, np.sin(cage.points))
        sn.save(f, folder / "f.npz")
        yield Row("warp_file on a.obj", seconds(lambda: warp_file(f, folder / "a.obj", folder / "b.obj")))
        for label, arguments in {
            "info on a small mesh": ["info", SAMPLES / "bar_rest.obj"],
            "convert a.obj to PLY": ["convert", folder / "a.obj", "-o", folder / "b.ply"],
            "warp a.obj": ["warp", folder / "f.npz", folder / "a.obj", "-o", folder / "b.obj"],
        }.items():
            yield Row(f"simplexnet {label}", seconds(lambda arguments=arguments: command(*arguments)))
