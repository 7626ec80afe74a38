import meshio
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import simplexnet as sn
from simplexnet._base.arrays import unit
from simplexnet.io.mesh.formats.gltf.document import Document
from simplexnet.io.mesh.formats.ply.elements import read_ply
from simplexnet.io.mesh.formats.registry import FORMATS
from simplexnet.workflows.warp import warp_file
from tests.io.mesh.samples import blocks_of, elements

SHEAR = np.array([[2, 0.5, 0], [0, 1, 0.3], [0.2, 0, 0.5]])
OBJ = """# a comment
mtllib my look.mtl
v 0 0 0 0.1 0.2 0.3
v 1 0 0 0.1 0.2 0.3
v 1 1 0 0.1 0.2 0.3
v 0 1 0 0.1 0.2 0.3
vt 0.25 0.5
vn 1 0 0
vn 0 0 1
vn 0 1 0
g lid
usemtl red
f 1/1/2 2/1/2 3/1/-2 4/1/3
f 1 2 3
"""


def affine(points):
    return points @ SHEAR.T + [1, 2, 3]


@pytest.fixture
def shear():
    cage = sn.box([-5] * 3, [5] * 3)
    return sn.PLMap(cage, affine(cage.points))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbers(text, keyword):
    return np.array([line.split()[1:] for line in text.splitlines() if line.startswith(keyword + " ")], float)


def test_obj_keeps_all_else_and_a_shared_normal_turns_with_each_vertex(tmp_path):
    cage = sn.box([-0.25, -1, -1], [1.25, 2, 1], [2, 1, 1])
    folded = sn.PLMap(cage, cage.points + np.outer(np.abs(cage.points[:, 0] - 0.5), [0, 0, 1]))
    (tmp_path / "a.obj").write_text(OBJ)
    (tmp_path / "my look.mtl").write_text("newmtl red\nmap_Kd -s 1 1 1 maps\\red.png\n")
    for folder in "maps", "out":
        (tmp_path / folder).mkdir()
    (tmp_path / "maps/red.png").write_text("pixels")

    assert warp_file(folded, "a.obj", "out/b.obj")["outside"] == 0
    text = (tmp_path / "out/b.obj").read_text()
    np.testing.assert_allclose(numbers(text, "v"), numbers(OBJ, "v") + np.eye(6)[2] / 2, atol=1e-14)
    others = [[line for line in each.splitlines() if not line.startswith(("v ", "vn"))] for each in (text, OBJ)]
    assert others[0] == [*others[1][:-2], "f 1/1/2 2/1/3 3/1/4 4/1/5", "f 1 2 3"]
    expected = unit(np.array([[1, 0, 0], [1, 0, 1], [-1, 0, 1], [-1, 0, 1], [0, 1, 0]]))
    np.testing.assert_allclose(numbers(text, "vn"), expected, atol=1e-14)
    assert (tmp_path / "out/maps/red.png").read_text() == "pixels"

    (tmp_path / "out/my look.mtl").write_text("someone else's")
    with pytest.raises(sn.FileError, match="different file"):
        warp_file(folded, "a.obj", "out/c.obj")
    assert not (tmp_path / "out/c.obj").exists()


def test_ply_keeps_its_lists_and_comments(shear, tmp_path):
    scalars = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz", "s"))
    (tmp_path / "a.ply").write_text(
        f"ply\nformat ascii 1.0\ncomment TextureFile a.png\nelement vertex 4\n{scalars}element face 2\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
        "0 0 0 0 0 1 .1\n1 0 0 0 0 1 .2\n1 1 0 0 0 1 .3\n0 1 0 0 0 1 .4\n4 0 1 2 3 0\n3 0 1 2 2 .5 .25\n"
    )
    warp_file(shear, "a.ply", "b.ply")
    K, ply = sn.load("b.ply"), read_ply(tmp_path / "b.ply")
    np.testing.assert_allclose(K.points, affine(sn.load("a.ply", 3).points), atol=1e-14)
    np.testing.assert_allclose(K.point_data["normals"], [unit(np.cross(*SHEAR.T[:2]))] * 4, atol=1e-14)
    assert K.point_data["s"].tolist() == [0.1, 0.2, 0.3, 0.4]
    assert ply.comments == ["comment TextureFile a.png"]
    assert [[part.tolist() for part in column] for column in ply.elements["face"].values()] == [
        [[0, 1, 2, 3, 0, 1, 2], [4, 3]],
        [[0.5, 0.25], [0, 2]],
    ]


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_gltf_instances_move_apart_and_keep_their_materials(shear, suffix, tmp_path):
    box = trimesh.creation.box()
    box.unmerge_vertices()
    uv = np.random.default_rng(0).random((36, 2))
    box.visual = trimesh.visual.TextureVisuals(uv, trimesh.visual.material.PBRMaterial(name="red"))
    scene = trimesh.Scene({"box": box})
    placement = trimesh.transformations.compose_matrix([1, 2, 0.5], None, [0.3, 0.2, 1], [2, 0, 1])
    scene.graph.update("second", matrix=placement, geometry="box")
    scene.export("a.glb", include_normals=True)

    assert warp_file(shear, "a.glb", f"b.{suffix}")["points"] == 72
    before, after = (trimesh.load_scene(name, process=False).dump() for name in ("a.glb", f"b.{suffix}"))
    for old, new in zip(before, after, strict=True):
        np.testing.assert_allclose(new.vertices, affine(old.vertices), atol=1e-5)
        np.testing.assert_array_equal(new.faces, old.faces)
        np.testing.assert_array_equal(new.visual.uv, old.visual.uv)
        assert new.visual.material.name == "red"
    document = Document.read(tmp_path / f"b.{suffix}")
    for mesh in document.tree["meshes"]:
        points, normals = (document.array(mesh["primitives"][0]["attributes"][n]) for n in ("POSITION", "NORMAL"))
        np.testing.assert_allclose(normals[::3], trimesh.triangles.normals(points.reshape(-1, 3, 3))[0], atol=1e-5)

    with pytest.raises(sn.FileError, match="float32 cannot resolve"):
        warp_file(shear.replace(values=shear.values + 5e6), "a.glb", "far.glb")


def test_elements_are_not_split_and_keep_their_order_and_data(shear):
    points = np.random.default_rng(0).random((10, 3))
    cells = [("hexahedron", [list(range(8))]), ("tetra10", [list(range(10))]), ("quad", [[0, 1, 2, 3]])]
    meshio.write("a.vtu", meshio.Mesh(points, cells, {"Normals": np.eye(3)[[2] * 10]}, {"id": [[3], [2], [1]]}))
    warp_file(shear, "a.vtu", "b.vtu")
    moved = meshio.read("b.vtu")
    np.testing.assert_allclose(moved.points, affine(points), atol=1e-14)
    np.testing.assert_allclose(moved.point_data["Normals"], [unit(np.cross(*SHEAR.T[:2]))] * 10, atol=1e-14)
    assert [(block.type, block.data.tolist()) for block in moved.cells] == cells
    assert np.ravel(moved.cell_data["id"]).tolist() == [3, 2, 1]


@pytest.mark.parametrize(("source", "target"), [("stl", "stl"), ("stl", "obj"), ("obj", "stl"), ("off", "ply")])
def test_between_formats(shear, source, target):
    ball = sn.sphere()
    sn.save(ball, f"a.{source}")
    warp_file(shear, f"a.{source}", f"b.{target}")
    K = sn.load(f"b.{target}")
    assert K.n_vertices == ball.n_vertices
    np.testing.assert_allclose(K.points[K.cells], affine(ball.points)[ball.cells], atol=1e-14)


def test_a_surface_map_moves_its_own_rest_mesh_by_index_and_turns_its_normals(tmp_path):
    (tmp_path / "a.obj").write_text(OBJ.replace("vt", "v 9 9 9 0 0 0\nvt", 1))
    rest, turn = sn.load("a.obj", 3), Rotation.from_rotvec([0.3, 1, 2])
    warp_file(sn.PLMap(rest, 3 * turn.apply(rest.points.copy())), "a.obj", "b.obj")
    text = (tmp_path / "b.obj").read_text()
    np.testing.assert_array_equal(numbers(text, "v")[:, :3], 3 * turn.apply(rest.points.copy()))
    np.testing.assert_allclose(numbers(text, "vn")[1:], turn.apply(np.eye(3)[[2, 2, 2, 1]]), atol=1e-14)


def test_a_welded_rest_mesh_goes_by_index_where_its_cells_overlap():
    points = [[0, 0, 1], [4, 0, 1], [0, 4, 1], [1, 1, 1], [2, 1, 1], [1, 2, 1], [2, 2, 3]]
    sn.save(sn.Complex([[0, 1, 2], [3, 4, 5], [4, 6, 5]], points), "a.stl")
    rest = sn.load("a.stl")
    posed = rest.points + np.outer(np.arange(7) > 2, [0, 0, 5])
    assert warp_file(sn.PLMap(rest, posed), "a.stl", "b.stl")["points"] == 9
    np.testing.assert_array_equal(sn.load("b.stl").points, posed)


def test_points_outside_are_counted_or_refused(shear, tmp_path):
    points = np.array([[0, 0, 0], [6, 0, 0], [0, 8, 0.0]])
    np.save("a.npy", points)
    with pytest.raises(sn.OutsideError, match=r"2 of 3 points .* by up to 3.*--outside"):
        warp_file(shear, "a.npy", "b.npy")
    with pytest.raises(sn.OutsideError):
        warp_file(shear, "a.npy", "b.ply", outside="nan")
    assert [path.name for path in tmp_path.iterdir()] == ["a.npy"]
    facts = warp_file(shear, "a.npy", "b.npy", outside="nearest")
    assert facts == {"points": 3, "outside": 2, "largest_distance": 3, "mean_distance": 2, "left_out": []}
    np.testing.assert_allclose(np.load("b.npy"), affine(points.clip(-5, 5)), atol=1e-14)
    warp_file(shear, "a.npy", "b.npy", outside="nan")
    assert np.isnan(np.load("b.npy")[:, 0]).tolist() == [False, True, True]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("version", ["gmsh22", "gmsh"])
def test_gmsh_keeps_its_version_and_physical_names(shear, version, binary, tmp_path):
    K, tags = sn.box([0, 0, 0], [1, 1, 1]), {"gmsh:physical": [[7] * 6], "gmsh:geometrical": [[1] * 6]}
    mesh = meshio.Mesh(K.points, [("tetra", K.cells)], None, tags, {"steel": [7, 3]})
    meshio.write("a.msh", mesh, version, binary=binary)
    warp_file(shear, "a.msh", "b.msh")
    np.testing.assert_allclose(meshio.read("b.msh", "gmsh").points, affine(K.points), atol=1e-14)
    old, new = ((tmp_path / name).read_bytes() for name in ("a.msh", "b.msh"))
    assert old.split(b"$Nodes")[0] == new.split(b"$Nodes")[0]
    assert old.split(b"$EndNodes")[1] == new.split(b"$EndNodes")[1]


def test_abaqus_keeps_its_sets_unless_its_parts_are_placed(shear, tmp_path):
    rest = "*Element, type=S3\n1, 4, 5, 6\n*Nset, nset=a\n4\n*End Part\n*Instance, name=i, part=p\n%s*End Instance\n"
    for placement in "", "1, 0, 0\n":
        (tmp_path / "a.inp").write_text("*Part, name=p\n*Node\n4, 0, 0\n5, 1., 0\n6,, 1\n" + rest % placement)
        left_out = warp_file(shear, "a.inp", "b.inp")["left_out"]
        np.testing.assert_allclose(sn.load("b.inp").points, affine(sn.load("a.inp", 3).points), atol=1e-14)
        assert (tmp_path / "b.inp").read_text().endswith(rest % "") == (not placement) == (not left_out)


def test_a_table_keeps_its_other_columns(shear, tmp_path):
    (tmp_path / "a.csv").write_text("name,Z,X,Y,nx,ny,nz\ntip,3,1,2,0,0,1\n")
    warp_file(shear, "a.csv", "b.csv")
    header, row = (line.split(",") for line in (tmp_path / "b.csv").read_text().splitlines())
    assert (header[:4], row[0]) == (["name", "Z", "X", "Y"], "tip")
    expected = [*affine(np.array([1, 2, 3]))[[2, 0, 1]], *unit(np.cross(*SHEAR.T[:2]))]
    np.testing.assert_allclose(np.array(row[1:], float), expected)
    (tmp_path / "a.xyz").write_text("1 2 3 255 0 0\n0 0 0 0 9 0\n")
    warp_file(shear, "a.xyz", "b.xyz")
    np.testing.assert_allclose(np.loadtxt("b.xyz")[1], [1, 2, 3, 0, 9, 0])


def test_a_chain_and_a_planar_map():
    square = sn.box([0, 0], [4, 4])
    half = sn.PLMap(square, square.points / 2)
    sn.save(sn.box([1, 1], [2, 2]), "a.obj")
    warp_file(half @ half, "a.obj", "b.obj")
    np.testing.assert_allclose(sn.load("b.obj").points, sn.load("a.obj").points / 4)
    sn.save(sn.sphere(), "ball.obj")
    with pytest.raises(sn.SimplexnetError, match="do not lie in its plane"):
        warp_file(half, "ball.obj", "b.obj")
    with pytest.raises(sn.InputError, match="does not move a mesh"):
        warp_file(sn.PLMap(square, square.points[:, 0]), "a.obj", "b.obj")


@pytest.mark.parametrize("suffix", [suffix for suffix, format in FORMATS.items() if format.kinds is not None])
def test_the_identity_changes_nothing_in_any_format(suffix, tmp_path):
    rng, format, cage = np.random.default_rng(len(suffix)), FORMATS[suffix], sn.box([-9] * 3, [19] * 3)
    kinds = ["tetra", "wedge", "hexahedron", "tetra10", "pyramid", "quad", "triangle", "quad8"]
    for trial in range(3):
        chosen = [kind for kind in rng.permutation(kinds).tolist() if format.holds([kind])][:4]
        K = elements(*(chosen if format.holds(chosen) else chosen[:1]))
        K = K.with_points(K.points * [1, 1, K.dim == 3 or suffix != ".su2"])
        K = K.with_data({"u": rng.random((K.n_vertices, 3))}, {"id": K.source.parents}).with_groups({"tip": [0, 2]})
        sn.save(K, source := tmp_path / f"a{trial}{suffix}", lossy=True)
        facts = warp_file(
            sn.PLMap(cage, cage.points),
            source,
            target := tmp_path / f"b{trial}{suffix}",
            lossy=suffix in (".avs", ".f3grid", ".vol"),
        )
        old, new = sn.load(source, 3), sn.load(target, 3)
        np.testing.assert_allclose(new.points, old.points, rtol=0, atol=1e-13)
        assert blocks_of(new.source) == blocks_of(old.source) and not facts.get("inverted_cells")
        if not facts["left_out"]:
            np.testing.assert_equal([new.point_data, new.cell_data], [old.point_data, old.cell_data])
            assert (new.groups.keys(), new.source.origin.left_out) == (old.groups.keys(), old.source.origin.left_out)
        assert not facts["left_out"] or format.module == "library"


@pytest.mark.parametrize(
    ("name", "content", "kept"),
    [
        (
            "a.stl",
            (
                "solid lid\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\n"
                "vertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid\n"
            ),
            "lid",
        ),
        (
            "a.mesh",
            "Dimension 3\nVertices 3\n0 0 0 0\n1 0 0 0\n0 1 0 0\nTriangles 1\n1 2 3 0\nCorners 1 2\nEnd\n",
            "Corners",
        ),
        (
            "a.vtk",
            (
                "# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nFIELD f 1\n"
                "CYCLE 1 1 int\n4\nPOINTS 3 int\n0 0 0 1 0 0 0 1 0\nPOLYGONS 1 4\n3 0 1 2\n"
            ),
            "CYCLE",
        ),
        ("a.off", "OFF\n3 2 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2 7\n2 0 1\n", ""),
        ("a.inp", "*Node\n1,0,0,0,0,0,1\n2,1,0,0\n3,0,1,0\n*Element,type=S3R\n1,1,2,3\n*Step\n", ""),
        ("a.su2", "NDIME=3\nNELEM=1\n10 0 1 2 3\nNPOIN=4\n0 0 0\n1 0 0\n0 1 0\n0 0 1\nFFD_NBOX= 1\n", ""),
    ],
)
def test_what_else_a_file_has_is_kept_or_named(shear, tmp_path, name, content, kept):
    (tmp_path / name).write_text(content)
    rest = sn.load(name, 3)
    assert rest.source.origin.left_out and warp_file(shear, name, "b.vtu")["left_out"]
    if kept:
        assert warp_file(shear, name, name)["left_out"] == [] and kept in (tmp_path / name).read_text()
        np.testing.assert_allclose(sn.load(name).points, affine(rest.points), rtol=0, atol=1e-14)
    else:
        with pytest.raises(sn.FileError, match="it is the input, and would lose"):
            warp_file(shear, name, name, lossy=True)
        assert (tmp_path / name).read_text() == content


def test_vtk_finds_a_warped_files_field_data_and_normals(shear):
    ball = pytest.importorskip("pyvista").Sphere().compute_normals()
    ball.field_data["note"] = ["as it was"]
    ball.save("a.vtp")
    assert warp_file(shear, "a.vtp", "b.vtp")["left_out"] == []
    moved = type(ball)("b.vtp")
    np.testing.assert_allclose(moved.points, affine(ball.points), rtol=0, atol=1e-13)
    assert moved.field_data["note"].tolist() == ["as it was"]
    np.testing.assert_allclose(
        moved.cell_data["Normals"], moved.compute_normals().cell_data["Normals"], rtol=0, atol=1e-5
    )


def test_cells_that_turn_inside_out_are_counted():
    cage = sn.box([0, 0, 0], [4, 1, 1], [4, 1, 1])
    sn.save(cage, "a.vtu")
    folded = np.column_stack([3 - np.abs(3 - cage.points[:, 0]), cage.points[:, 1:]])
    assert warp_file(sn.PLMap(cage, folded), "a.vtu", "b.vtu")["inverted_cells"] == 6
    facts = warp_file(sn.PLMap(cage, -cage.points), "a.vtu", "b.msh")
    assert (facts["inverted_cells"], facts["mirrored"]) == (0, True)
