"""A complex keeps its file's elements, and what is written means the same in VTK and in Gmsh."""

import pickle
import re

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.geometry.elements.table import WEIGHTS, element
from simplexnet.io.mesh.formats.gmsh.elements import CODES
from simplexnet.io.mesh.formats.registry import FORMATS
from simplexnet.topology.measures import signed_measures
from tests.io.mesh.samples import again, blocks_of, elements, straight_nodes

KINDS = re.findall(
    r"\w+",
    """line line3 line4 line6 triangle triangle6 triangle7 triangle10 triangle15 quad quad6 quad8 quad9 quad16
    quad12_3x2 tetra tetra10 tetra15 tetra20 tetra35 hexahedron hexahedron20 hexahedron24 hexahedron27 hexahedron64
    hexahedron24_1x2x3 wedge wedge12 wedge15 wedge18 wedge21 wedge40 wedge30_3x3x2 pyramid pyramid13 pyramid14
    pyramid19 line3_bezier triangle6_bezier quad9_bezier tetra10_bezier hexahedron27_bezier wedge18_bezier
    quad12_incomplete""",
)


@pytest.fixture
def pv():
    return pytest.importorskip("pyvista")


def read_with_vtk(pv, path):
    if path.suffix != ".xdmf":
        return pv.read(path)
    reader = pytest.importorskip("vtkmodules.vtkIOXdmf2").vtkXdmfReader(file_name=str(path))
    reader.Update()
    return pv.wrap(reader.GetOutputDataObject(0))


def located(grid, cell, at):
    """Where VTK puts a reference point of a cell."""
    from vtkmodules.vtkCommonCore import reference

    own, x = grid.GetCell(cell), [0.0] * 3
    own.EvaluateLocation(reference(0), [*at, 0, 0][:3], x, [0.0] * own.GetNumberOfPoints())
    return x


@pytest.mark.parametrize(
    "suffix",
    [
        ".vtu",
        ".vtk",
        ".xdmf",
        ".msh",
        ".inp",
        ".mesh",
        ".meshb",
        ".med",
        ".node",
        ".vol",
        ".avs",
        ".f3grid",
        ".tec",
        ".npz",
    ],
)
def test_every_kind_that_a_format_holds_comes_back(tmp_path, suffix):
    held = [kind for kind in KINDS if suffix == ".npz" or FORMATS[suffix].holds([kind])]
    assert len(held) >= 2
    for kind in held:
        K = elements(kind, kind)
        L = again(K, tmp_path / f"{kind}{suffix}", lossy=suffix == ".avs")
        assert blocks_of(L.source) == blocks_of(K.source)
        np.testing.assert_array_equal(L.cells, K.cells)


@pytest.mark.parametrize("suffix", [".vtu", ".vtk", ".xdmf", "in memory"])
def test_vtk_evaluates_every_kind_as_the_table_has_it(pv, tmp_path, suffix):
    for kind in (kind for kind in KINDS if FORMATS.get(suffix, FORMATS[".vtu"]).holds([kind])):
        own, K = element(kind), elements(kind, bend=0 if "bezier" in kind else 0.03)
        if suffix in FORMATS:
            sn.save(K, tmp_path / f"{kind}{suffix}")
        grid = read_with_vtk(pv, tmp_path / f"{kind}{suffix}") if suffix in FORMATS else sn.to_pyvista(K)
        if kind in ("pyramid13", "pyramid19") or (suffix, kind) == (".xdmf", "line"):  # VTK has other parameters.
            np.testing.assert_array_equal(grid.cell_connectivity, np.arange(len(own.nodes)))
        else:
            nodes = 2 * own.nodes - 1 if kind == "line4" else own.nodes
            found = [located(grid, 0, at) for at in nodes]
            np.testing.assert_allclose(
                found, K.points if K.ambient_dim == 3 else straight_nodes(kind), rtol=0, atol=1e-9, err_msg=kind
            )
        assert blocks_of(sn.from_pyvista(grid).source) == blocks_of(K.source)


def test_a_rational_arc_stays_on_its_circle(pv, tmp_path):
    grid = pv.UnstructuredGrid([3, 0, 1, 2], [pv.CellType.BEZIER_CURVE], [[1.0, 0, 0], [0, 1, 0], [1, 1, 0]])
    grid.point_data["w"] = [1, 1, 0.5**0.5]
    grid.GetPointData().SetRationalWeights(grid.GetPointData().GetArray("w"))
    grid.save(tmp_path / "a.vtu")
    K = sn.load(tmp_path / "a.vtu")
    assert (K.source.blocks[0].kind, list(K.point_data)) == ("line3_rational", [WEIGHTS])
    sn.save(K, tmp_path / "b.vtu")
    assert np.linalg.norm(located(pv.read(tmp_path / "b.vtu"), 0, [0.3])) == pytest.approx(1, abs=1e-12)


def test_an_old_vtu_numbers_lagrange_hexahedra_in_another_way(pv, tmp_path):
    sn.save(elements("hexahedron64"), path := tmp_path / "a.vtu")
    path.write_bytes(path.read_bytes().replace(b'version="2.2"', b'version="1.0"'))
    theirs = pv.read(path).cell_connectivity
    assert (theirs != np.arange(64)).sum() == 4
    np.testing.assert_array_equal(sn.load(path).source.blocks[0].nodes[0], theirs)


@pytest.mark.parametrize("suffix", ["vtu", "vtk", "xdmf"])
def test_vtk_finds_every_type_of_field(pv, tmp_path, suffix):
    K = elements("wedge", "tetra", "wedge", bend=0)
    fields = {f"a {code}": np.arange(16).astype(code) for code in "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()}  # noqa: SIM905
    fields |= {"vector": K.points, "tensor": np.arange(144.0).reshape(16, 9)}
    tensor = np.tile([11.0, 22, 33, 12, 23, 13], (16, 1))
    sn.save(K.with_data(fields | {"S": tensor}, {"id": K.source.parents + 5}), tmp_path / f"a.{suffix}")
    grid = read_with_vtk(pv, tmp_path / f"a.{suffix}")
    for name, field in fields.items():
        np.testing.assert_array_equal(grid.point_data[name], field, err_msg=name)
    assert grid.point_data["S"][0].tolist() in ([11, 22, 33, 12, 23, 13], [11, 12, 13, 12, 22, 23, 13, 23, 33])
    np.testing.assert_array_equal(sn.load(tmp_path / f"a.{suffix}").point_data["S"], tensor)
    assert grid.cell_data["id"].tolist() == [6, 5, 7]
    np.testing.assert_allclose(grid.compute_cell_sizes()["Volume"], [0.5, 1 / 6, 0.5])


@pytest.mark.parametrize("suffix", ["msh", "mesh", "med"])
def test_gmsh_measures_every_kind(gmsh, tmp_path, suffix):
    for kind in (kind for kind in KINDS if kind in CODES and FORMATS[f".{suffix}"].holds([kind])):
        if kind == "wedge40" or (suffix == "mesh" and kind in ("quad9", "hexahedron27", "wedge", "pyramid")):
            continue  # Gmsh cannot integrate the first, and reads no such section of Medit's.
        K = elements(kind, bend=0)
        sn.save(K, tmp_path / f"a.{suffix}")
        gmsh.clear()
        gmsh.open(str(tmp_path / f"a.{suffix}"))
        (code,), _, _ = gmsh.model.mesh.getElements(K.dim)
        at, weights = gmsh.model.mesh.getIntegrationPoints(code, "Gauss4")
        determinants = gmsh.model.mesh.getJacobians(code, at)[1]
        assert code == CODES[kind] and np.ptp(determinants) < 1e-9, kind
        assert determinants @ weights == pytest.approx(K.measures.sum()), kind


def test_beams_and_shells_keep_their_nodes_everywhere(tmp_path):
    K = elements("hexahedron20", "line3", "quad8", "tetra10")
    assert [blocks_of(source)[0][0] for source in K.source.lower] == ["quad8", "line3"]
    assert [source.parents.tolist() for source in K.source.lower] == [[0, 0], [0]]
    sn.save(sn.PLMap(K, K.points), tmp_path / "f.npz")
    copies = [pickle.loads(pickle.dumps(K.with_points(2 * K.points))), sn.load_map(tmp_path / "f.npz").domain]
    for L in copies + [again(K, tmp_path / f"a.{suffix}") for suffix in ("npz", "vtu", "msh", "inp", "xdmf")]:
        assert [*map(blocks_of, (L.source, *L.source.lower))] == [*map(blocks_of, (K.source, *K.source.lower))]


def test_elements_that_cannot_be_kept_are_named(cli, tmp_path):
    sn.save(elements("hexahedron"), tmp_path / "a.vtu")
    facts = cli("convert", tmp_path / "a.vtu", "-o", tmp_path / "a.node", "--json").json
    assert facts["left_out"] == ["the hexahedron elements, which are split into linear simplices"]
    K = elements("hexahedron20")
    with pytest.raises(sn.FileError, match="hexahedron20 elements"):
        sn.save(K, tmp_path / "b.node")
    with pytest.raises(sn.FileError, match="'a' differs within an element"):
        sn.save(K.with_data(cell_data={"a": range(6)}), tmp_path / "b.vtu")
    uneven = again(elements("hexahedron").with_data(cell_data={"a": range(6)}), tmp_path / "b.vtu")
    assert uneven.cell_data["a"].tolist() == list(range(6))


def test_a_polygon_is_no_finite_element(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 1\nv 2 0 0\nf 1 2 3 4\nf 2 5 3\nf 1 4 3 5\n")
    K = sn.load(tmp_path / "a.obj")
    assert K.source.finite_elements == (False, False) and elements("quad").source.finite_elements == (True,)
    for suffix in "npz", "vtu", "vtk", "ply", "off", "obj":
        L = again(K, tmp_path / f"b.{suffix}")
        assert L.cells.tolist() == K.cells.tolist() and not L.source.finite_elements[1]


def prism(pv, ring):
    """A polyhedron on a polygon, with faces that turn either way."""
    n = len(ring)
    faces = [range(n), range(n, 2 * n), *([i, (i + 1) % n, n + (i + 1) % n, n + i] for i in range(n))]
    stream = [len(faces), *(number for face in faces for number in (len(face), *face))]
    return pv.UnstructuredGrid([len(stream), *stream], [42], [[*xy, z] for z in (0.0, 1.0) for xy in ring])


@pytest.mark.parametrize("suffix", ["vtu", "vtk"])
@pytest.mark.parametrize(
    ("ring", "area", "added"),
    [
        ([(0, 0), (2, 0), (3, 1), (2, 2), (0, 2)], 5, 0),
        ([(9, 1), (1, 1), (1, 9), (0, 9), (0, 0), (9, 0)], 17, 1),
        ([(0, 0), (1, 0), (2, 0), (2, 1), (0, 1)], 2, 1),
    ],
)
def test_a_star_shaped_polyhedron_is_split_and_written_whole(pv, tmp_path, suffix, ring, area, added):
    grid = prism(pv, ring)
    grid.point_data["x"] = grid.points[:, 0]
    grid.save(tmp_path / f"a.{suffix}")
    K = sn.load(tmp_path / f"a.{suffix}")
    volumes = signed_measures(K.points, K.cells)
    assert volumes.min() > 1e-3 and volumes.sum() == pytest.approx(area) and K.n_vertices == 2 * len(ring) + added
    np.testing.assert_allclose(K.point_data["x"], K.points[:, 0], rtol=0, atol=1e-12)
    assert again(K, tmp_path / f"b.{suffix}").cells.tolist() == K.cells.tolist() == sn.from_pyvista(grid).cells.tolist()
    for theirs in pv.read(tmp_path / f"b.{suffix}"), sn.to_pyvista(K):
        assert (theirs.n_points, theirs.get_cell(0).n_faces) == (2 * len(ring), len(ring) + 2)


def test_polyhedra_conform_and_other_shapes_are_refused(pv):
    cubes = pv.ImageData(dimensions=(4, 4, 3)).cast_to_unstructured_grid()
    number, cells = np.random.default_rng(0).permutation(48), []
    for nodes in number[cubes.cell_connectivity.reshape(-1, 8)[:, [0, 1, 3, 2, 4, 5, 7, 6]]]:
        stream = [6, *(n for face in element("hexahedron").shape.faces for n in (4, *nodes[list(face)]))]
        cells.append(([31, *stream], 42) if len(cells) % 2 else ([8, *nodes], 12))
    grid = pv.UnstructuredGrid(
        np.concatenate([c for c, _ in cells]), [t for _, t in cells], cubes.points[np.argsort(number)]
    )
    assert len(sn.boundary(sn.from_pyvista(grid)).cells) == 2 * 2 * (9 + 6 + 6)
    with pytest.raises(sn.InputError, match="not star-shaped"):
        sn.from_pyvista(prism(pv, [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]))
