"""Loading and saving meshes and points beside trimesh, meshio and NumPy, and the file commands.

`load` also splits cells and removes repeats. `save` also reads its file back and flushes it to the disk, and writes
text with every digit. The peers do none of that.
"""

import contextlib
import io
import os
import tempfile
from functools import partial
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import trimesh

import simplexnet as sn
from benchmarks.common import DATA, Row, command, seconds
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.meshes import read_mesh
from simplexnet.io.text.numerals import formatted

CELLS = {"small": 2_000, "usual": 200_000, "large": 2_000_000}
SAMPLES = Path(__file__).resolve().parents[1] / "meshes"
PUBLIC = ["stanford-bunny.obj", "horse_ref.obj", "spot.obj", "bunny10k_textured.ply", "featuretype.STL"]
PUBLIC += ["CesiumMilkTruck.glb", "bunny.mesh", "rockerarm.mesh", "ge_bracket.vtu", "armadillo-598-rest.vtk"]
PUBLIC += ["ex28.msh", "cuubat.msh", "mesh_domains.xdmf", "extruded_hex_mesh.inp", "octahedron.node"]
SURFACE_FILES = {"a.obj": {}, "a.off": {}, "a.ply": {}, "text.ply": {"encoding": "ascii"}, "a.stl": {}, "a.glb": {}}
VOLUME_FILES = {"a.vtu": {}, "a.vtk": {}, "a.xdmf": {}, "a.mesh": {}, "a.meshb": {}, "a.inp": {}, "a.node": {}}
VOLUME_FILES |= {"a.msh": {"file_format": "gmsh"}, "text.msh": {"file_format": "gmsh", "binary": False}}
VOLUME_FILES |= {"old.msh": {"file_format": "gmsh22"}}
SAVED = ("a.vtu", "a.vtk", "a.xdmf", "a.mesh", "a.msh")


def loading(path, label):
    """Ours beside the library that reads this format. STL and glTF are welded by both."""
    suffix = path.suffix.lower()
    if suffix in (".obj", ".off", ".ply", ".stl", ".glb"):
        options = {"process": suffix in (".stl", ".glb"), "skip_materials": True}
        peer, theirs = "trimesh", seconds(lambda: trimesh.load_mesh(path, **options))
    else:
        peer, theirs = "meshio", seconds(lambda: meshio.read(path, "gmsh" if suffix == ".msh" else None))
    return Row(f"load {label}", seconds(lambda: sn.load(path)), peer=peer, theirs=theirs)


def saving(K, path, peer, write):
    def flushed():
        write()
        with path.open("rb+") as file:
            os.fsync(file.fileno())

    theirs, note = seconds(write, 3), f"the peer and a flush take {seconds(flushed, 3):.3g} s"
    return Row(f"save {path.name}", seconds(lambda: sn.save(K, path, lossy=True), 3), "s", peer, theirs, note)


def export_afresh(surface, path):
    """A second export of one mesh would find its triangles and normals cached."""
    trimesh.Trimesh(surface.vertices, surface.faces, process=False).export(path)


def point_rows(points, path):
    what = f"{len(points):,} points as .csv"
    theirs = seconds(lambda: np.savetxt(path, points, delimiter=","), 3)
    yield Row(f"write {what}", seconds(lambda: sn.write_points(points, path), 3), peer="np.savetxt", theirs=theirs)
    for digits, array in (("every digit", points), ("six decimals", points.round(6))):
        sn.write_points(array, path)
        theirs = seconds(lambda: np.loadtxt(path, delimiter=",", skiprows=1))
        yield Row(f"read {what}, {digits}", seconds(lambda: sn.read_points(path)), peer="np.loadtxt", theirs=theirs)


def write_deck(points, cells, path, style):
    """A Nastran deck of tetrahedra in small, large or free fields."""
    grid, element = {
        "small": ("GRID    %8d        %8.5f%8.5f%8.5f", "CTETRA  %8d       1%8d%8d%8d%8d"),
        "large": (
            "GRID*   %16d" + " " * 16 + "%16.8e%16.8e\n*       %16.8e",
            f"CTETRA* %16d{1:16}%16d%16d\n*       %16d%16d",
        ),
        "free": ("GRID,%d,,%.8e,%.8e,%.8e", "CTETRA,%d,1,%d,%d,%d,%d"),
    }[style]
    with path.open("w") as file:
        for template, table in (grid, points), (element, cells + 1):
            np.savetxt(file, np.column_stack([np.arange(1, len(table) + 1), table]), template)


def solver_rows(solid, folder):
    """Nastran's rate, the formats of PyVista beside its own time plus our split, and a series at two lengths."""
    import pyvista as pv

    for style in "small", "large", "free":
        write_deck(solid.points, solid.cells, path := folder / "a.bdf", style)
        taken = seconds(lambda path=path: sn.load(path))
        yield Row(f"load Nastran, {style} fields", taken, note=f"{path.stat().st_size / taken / 1e6:.0f} MB/s")
    image = pv.ImageData(dimensions=[round(solid.n_vertices ** (1 / 3))] * 3)
    image["T"] = np.random.default_rng(0).random(image.n_points)
    for name, grid in {
        "a.vti": image,
        "a.vts": image.cast_to_structured_grid(),
        "a.vtkhdf": sn.to_pyvista(solid),
    }.items():
        grid.save(path := folder / name)
        theirs = seconds(lambda path=path: pv.read(path)) + seconds(partial(assemble, read_mesh(path)))
        yield Row(
            f"load {name}", seconds(lambda path=path: sn.load(path)), peer="PyVista, and our split", theirs=theirs
        )
    small = sn.box([0, 0, 0], [1, 1, 1], 4)
    for steps in 100, 1000:
        with contextlib.chdir(folder), meshio.xdmf.TimeSeriesWriter("steps.xdmf") as writer:
            writer.write_points_cells(small.points, [("tetra", small.cells)])
            for time in range(steps):
                writer.write_data(time, point_data={"T": small.points[:, 0] * time})
        taken = seconds(lambda: sum(K.n_vertices for K in sn.load_series(folder / "steps.xdmf")), 2)
        yield Row(f"each of {steps:,} steps of an XDMF series", 1e3 * taken / steps, "ms")


def numeral_rows(points):
    """Our lines of numbers beside each single library call that gives every digit."""
    ours = seconds(lambda: b"".join(formatted("{} {} {}\n", points)))
    for peer, call in {
        "np.savetxt": lambda: np.savetxt(io.BytesIO(), points, "%.17g"),
        "DataFrame.to_csv": lambda: pd.DataFrame(points).to_csv(sep=" ", header=False, index=False),
    }.items():
        yield Row(f"{len(points):,} points as text", ours, peer=peer, theirs=seconds(call, 3))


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
            if not options:
                write = partial(export_afresh, surface, folder / f"new_{file}")
                yield saving(sn.from_trimesh(surface), folder / f"new_{file}", "trimesh", write)
        for file, options in VOLUME_FILES.items():
            mesh = meshio.Mesh(points, [("tetra", solid.cells.copy())])
            meshio.write(folder / file, mesh, **options)
            yield loading(folder / file, f"{file}, {len(solid.cells):,} tetrahedra")
            if file in SAVED:
                write = partial(meshio.write, folder / f"new_{file}", mesh, **options)
                yield saving(solid.with_points(points), folder / f"new_{file}", "meshio", write)
        yield from point_rows(surface.vertices.view(np.ndarray), folder / "points.csv")
        yield from numeral_rows(points)
        yield from solver_rows(solid.with_points(points), folder)
        if size == "usual" and DATA.is_dir():
            yield from (loading(DATA / "meshes" / file, file) for file in PUBLIC)

        cage = sn.box([-1, -1, -1], [2, 2, 2], 8)
        f = sn.PLMap(cage, np.sin(cage.points))
        sn.save(f, folder / "f.npz")
        theirs = seconds(lambda: trimesh.load_mesh(folder / "a.obj", process=False).export(folder / "b.obj"), 2)
        ours = seconds(lambda: sn.warp_file(f, folder / "a.obj", folder / "b.obj"), 2)
        yield Row("warp_file on a.obj", ours, peer="trimesh, load and export alone", theirs=theirs)
        for label, arguments in {
            "info on a small mesh": ["info", SAMPLES / "bar_rest.obj"],
            "convert a.obj to PLY": ["convert", folder / "a.obj", "-o", folder / "b.ply"],
            "warp a.obj": ["warp", folder / "f.npz", folder / "a.obj", "-o", folder / "b.obj"],
        }.items():
            yield Row(f"simplexnet {label}", seconds(lambda arguments=arguments: command(*arguments)))
