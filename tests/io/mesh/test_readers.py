"""Files written by hand from each format's specification, and by other libraries."""

import base64
import csv
import json
import struct
import zlib

import meshio
import numpy as np
import pytest
import trimesh

import simplexnet as sn

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
HALVES = [[0, 1, 2], [0, 2, 3]]
SPATIAL = np.pad(SQUARE, ((0, 0), (0, 1)))
ROWS = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"


def packed(dtype, *values):
    return np.array(values, dtype).tobytes()


def ply(encoding, faces):
    return (
        f"ply\nformat {encoding} 1.0\ncomment a\nelement vertex 4\nproperty float32 x\nproperty float y\n"
        f"property float z\n{faces}\nend_header\n"
    ).encode()


def vtu(points, attributes="", tail=b""):
    def cells(name, text):
        return f'<DataArray type="Int32" Name="{name}" format="ascii">{text}</DataArray>'

    return (
        (
            f'<VTKFile type="UnstructuredGrid" version="2.2" {attributes}><UnstructuredGrid>'
            f'<Piece NumberOfPoints="4" NumberOfCells="1"><Points>'
            f'<DataArray type="Float64" NumberOfComponents="3" {points}'
            f"</DataArray></Points><Cells>{cells('connectivity', '0 1 2 3')}{cells('offsets', 4)}{cells('types', 70)}"
            "</Cells></Piece></UnstructuredGrid>"
        ).encode()
        + tail
        + b"</VTKFile>"
    )


def gltf(indices, mode, points=SPATIAL, nodes=({"mesh": 0},)):
    data = packed("<f4", *np.pad(points, ((0, 0), (0, 1)))) + packed("<u2", *indices)
    tree = {
        "asset": {"version": "2.0"},
        "nodes": nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "mode": mode}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"},
            {"bufferView": 1, "componentType": 5123, "count": len(indices), "type": "SCALAR"},
        ],
        "bufferViews": [{"buffer": 0, "byteStride": 16}, {"buffer": 0, "byteOffset": 64}],
        "buffers": [{"uri": "data:;base64," + base64.b64encode(data).decode()}],
    }
    return json.dumps(tree)


RAW = packed("<f8", *SPATIAL)
ZIPPED = zlib.compress(RAW)
FACE_LIST = "element face 2\nproperty uchar flag\nproperty list ushort int vertex_index"
VTK = "# vtk DataFile Version 3.0\n\nASCII\n"
GMSH_2 = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n9 0 0 0\n5 1 0 0\n7 1 1 0\n2 0 1 0\n$EndNodes\n"

# Each of these is the unit square, in two halves.
SQUARES = {
    "plain.obj": "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4",
    "untidy.OBJ": "\ufeff# C:\\a\\\r\n v\t0 0 0 1\r\nv 1 0 0 # b\r\n\r\nv 1e0 +1. 0\r\nvt 0 0\r\n"
    "f -3/1 \\\r\n -2/1/ -1//1\r\nv 0 1 -0\r\ng v\r\nf 1 3 -1\r\nf 3 2 1\r\nf 1 1 2\r\nl 1 2 3\r\n",
    "two_coordinates.obj": "v 0 0\rv 1 0\rv 1 1\rv 0 1\rf 1 2 3 4\r",
    "plain.off": f"OFF\n# a\n4 2 0\n{ROWS}3 0 1 2 255 255 255\n3 0 2 3\n",
    "run_together.off": f"OFF4 1 0\n{ROWS}4 0 1 2 3\n",
    "headless.off": f"4 1\n{ROWS}4 0 1 2 3\n",
    "homogeneous.off": "4nOFF 2\n4 1 4\n0 0 1\n2 0 2\n4 4 4\n0 1 1\n4 0 1 2 3\n",
    "binary.off": b"OFF BINARY\n" + packed(">i4", 4, 1, 0) + packed(">f4", *SPATIAL) + packed(">i4", 4, 0, 1, 2, 3, 0),
    "little_endian.off": b"OFF BINARY\n"
    + packed("<i4", 4, 1, 0)
    + packed("<f4", *SPATIAL)
    + packed("<i4", 4, 0, 1, 2, 3),
    "text.ply": ply("ascii", FACE_LIST).replace(b"\n", b"\r\n") + f"{ROWS}7 3 0 1\n2 7 3 0 2 3".encode(),
    "big_endian.ply": ply("binary_big_endian", FACE_LIST)
    + packed(">f4", *SPATIAL)
    + struct.pack(">BH4iBH3i", 7, 4, 0, 1, 2, 3, 7, 3, 0, 1, 2),
    "strips.ply": ply("ascii", "element tristrips 1\nproperty list int int vertex_indices")
    + f"{ROWS}7 0 1 2 -1 0 2 3".encode(),
    "text.stl": "SOLID a\n"
    + "".join(
        "FACET NORMAL 0 0 1\nOUTER LOOP\n" + "".join(f"VERTEX {x} {y} 0\n" for x, y in corners) + "ENDLOOP\nENDFACET\n"
        for corners in np.array(SQUARE)[HALVES]
    )
    + "ENDSOLID a\n",
    "says_solid.stl": b"solid".ljust(80)
    + packed("<u4", 2)
    + b"".join(bytes(12) + packed("<f4", *corners) + bytes(2) for corners in SPATIAL[HALVES]),
    "fan.gltf": gltf([0, 1, 2, 3], 6),
    "placed.gltf": gltf(
        [0, 1, 2, 0, 2, 3],
        4,
        (SPATIAL - [1, 0, 0]) * [-2, -2, 1],
        [{"children": [1], "translation": [1, 0, 0]}, {"mesh": 0, "rotation": [0, 0, 1, 0], "scale": [0.5, 0.5, 1]}],
    ),
    "sparse_tags.msh": GMSH_2 + "$Elements\n3\n1 15 0 9\n2 1 2 0 1 9 5\n3 3 4 1 1 1 2 9 5 7 2\n$EndElements\n",
    "parametric.msh": "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n2 4 1 4\n0 1 0 1\n4\n0 0 0\n2 1 1 3\n1\n2\n3\n"
    "1 0 0 .1 .2\n1 1 0 .1 .2\n0 1 0 .1 .2\n$EndNodes\n$Elements\n1 1 1 1\n2 1 3 1\n1 4 1 2 3\n$EndElements\n",
    "two_sections.msh": "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$ParametricNodes\n4\n1 0 0 0 0 1\n2 1 0 0 1 1 .5\n"
    "3 1 1 0 2 1 .1 .2\n4 0 1 0 0 2\n$EndParametricNodes\n"
    "$Elements\n1\n1 2 0 1 2 3\n$EndElements\n$Elements\n1\n2 2 0 1 3 4\n$EndElements\n",
    "free.bdf": "GRID,1\ngrid,2,,1.\nGRID    3               1.      .1+1\nGRID*,4,,0.,1.\n*,0.\nCQUAD4,1,1,1,2,3,4\n",
    "plain.su2": "NDIME= 2 % a=b\nNPOIN=4\n0 0 0\n1 0 1\n1 1 2\n0 1 3\nNELEM= 1\n9 0 1 2 3 0\nNMARK= 0\n",
    "block.tec": (
        'TITLE="a"\nVARIABLES="x (m)"\n"y (m)"\nZONE T="A, B", N=4 E=1\n'
        " ZONETYPE=FEQuadrilateral\n0 2*1 0\n2*0, 2*1\n1 2 3 4\n"
    ),
    "ordered.xml": '<dolfin><mesh celltype="triangle" dim="2"><vertices size="4">'
    + "".join(f'<vertex index="{i}" x="{SQUARE[i][0]}" y="{SQUARE[i][1]}"/>' for i in (3, 1, 0, 2))
    + '</vertices><cells size="2"><triangle index="0" v0="0" v1="1" v2="2"/><triangle index="1" v0="0" v1="2" v2="3"/>'
    "</cells></mesh></dolfin>",
    "one_line.mesh": "MeshVersionFormatted 1 # Triangles\nDimension\n2\nVertices 4 0 0 0 1 0 0 1 1 0 0 1 0\n"
    "Normals 1 1e0 0\nRequiredEdges 1 1\nQuadrilaterals 1 1 2 3 4 0\nEnd",
    "polydata.vtk": f"{VTK}DATASET POLYDATA\nPOINTS 4 float\n{ROWS}METADATA\nCOMPONENT_NAMES\na\n\n\nINFORMATION 0\n\n"
    "POLYGONS 1 5\n4 0 1 2 3\nLINES 1 4\n3 0 1 2\n",
    "pixel.vtk": f"{VTK}dataset unstructured_grid\npoints 4 double\n{ROWS}cells 1 5\n4 0 1 3 2\ncell_types 1\n8\n",
    "text.vtu": vtu(f'format="ascii">{ROWS}'),
    "header_apart.vtu": vtu(
        f'format="binary">{(base64.b64encode(packed("<u4", 96)) + base64.b64encode(RAW)).decode()}'
    ),
    "appended.vtu": vtu(
        'format="appended" offset="0 ">',
        'header_type="UInt64" compressor="vtkZLibDataCompressor"',
        b'<AppendedData encoding="raw">\n _' + packed("<u8", 1, 96, 96, len(ZIPPED)) + ZIPPED + b"</AppendedData>",
    ),
    "mixed.xmf": '<Xdmf><Domain><Grid><Geometry Type="X_Y"><DataItem Dimensions="4">0 1 1 0</DataItem>'
    '<DataItem Dimensions="4">0 0 1 1</DataItem></Geometry><Topology TopologyType="Mixed">'
    '<DataItem NumberType="Int" Dimensions="13">2 2 0 1 4 0 1 2 3 3 0 2 3</DataItem></Topology></Grid></Domain></Xdmf>',
    "flat.inp": "*Heading\n a * b\n*NODE, NSET=all\n10,,\n** a\n20, 1.\n30, 1., 1.\n40,,1.,\n"
    "*element,\n type=cps4r\n1, 10, 20,\n 30, 40\n*Element, type=MASS\n2, 10\n*Node Output\nU\n",
}


@pytest.fixture
def load(tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sn.load(tmp_path / name)

    return written


@pytest.mark.parametrize("name", SQUARES)
def test_every_spelling_of_a_square(load, name):
    K = load(name, SQUARES[name])
    assert K.points.tolist() == SQUARE
    assert K.cells.tolist() == HALVES
    assert not K.lower


@pytest.mark.parametrize("name", SQUARES)
@pytest.mark.filterwarnings("error")
def test_damage_gives_a_valid_complex_or_one_error_that_names_the_file(load, name):
    rng = np.random.default_rng(0)
    whole = SQUARES[name].encode() if isinstance(SQUARES[name], str) else SQUARES[name]
    inserts = [b"", b"-", b"999999999", b"9" * 30, b" nan ", b"e999", b"\n", b"\xff\xff\xff\x7f", b"\0"]
    refused = 0
    for trial in range(90):
        at = rng.integers(len(whole))
        rest = [b"", inserts[trial // 3 % len(inserts)] + whole[at + 1 :], rng.bytes(1) + whole[at + 1 :]][trial % 3]
        try:
            K = load(name, whole[:at] + rest)
        except sn.FileError as error:
            assert name in str(error)
            refused += 1
        else:
            sn.Complex(K.cells, K.points, K.point_data, K.cell_data)
    assert refused


def test_a_file_under_another_formats_suffix_is_refused(load):
    one_of_each = {name.rpartition(".")[2].lower(): content for name, content in SQUARES.items()}
    for suffix in one_of_each:
        for content in ["", "\n", *(other for its, other in one_of_each.items() if its != suffix)]:
            with pytest.raises(sn.FileError, match=f"wrong.{suffix}"):
                load(f"wrong.{suffix}", content)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4", "line 4 has index 4, out of range"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2", "line 4 has index 0"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2", "line 4 has too few"),
        ("a.obj", "v 0 0 0\nv 1 nan 0", "vertex 1, counted from 0, is not finite"),
        ("a.obj", "v 0,5 0 0", "decimals with a point"),
        ("a.off", f"OFF\n4 1 0\n{ROWS}3 0 1 -1", "out of range"),
        ("a.off", f"OFF\n4 2 0\n{ROWS}3 0 1 2", "truncated"),
        ("a.msh", GMSH_2, "truncated"),
        ("a.mesh", "Dimension 2 Vertices 1 0 0 0 7 End", "more numbers"),
        ("a.msh", GMSH_2 + "$Elements\n1\n1 2 0 9 5 6\n$EndElements", "no node 6"),
        ("a.vtk", SQUARES["pixel.vtk"].replace("\n8\n", "\n42\n"), "polyhedron"),
        ("a.vtk", f"{VTK}DATASET STRUCTURED_POINTS\nDIMENSIONS 9999 9999 9999\n", "over the limit"),
        ("a.gltf", gltf([0, 1, 2], 4, nodes=[{"children": [1]}, {"mesh": 0, "children": [1]}]), "own ancestor"),
        (
            "a.gltf",
            json.dumps({"asset": {"version": "2.0"}, "buffers": [{"uri": "../b.bin"}]}),
            "outside its own folder",
        ),
        ("a.inp", "*INCLUDE, INPUT=a.inp", "includes itself"),
        ("a.inp", "*Node\n1, 0, 0\n*Element, type=U1\n1, 1", "type U1"),
        ("a.ele", "1 4 0\n1 1 2 3 4", "a.node"),
        ("a.mdpa", "Begin Nodes\n1 0 0 0\n", "Kratos files are not supported"),
        ("a.mesh", "MFEM mesh v1.0\ndimension\n2\nvertices\n3\n", "an MFEM mesh"),
        ("a.inp", b"\7\0\0\0\4", "AVS-UCD"),
        ("a.inp", "4 1 0 0 0\n1 0 0 0\n", "AVS-UCD"),
        ("a.meshb", packed("<i4", 1, 2, 3, 20, 3, 96, 0, 0), "code 96 may hold elements"),
        ("a.f3grid", "G 1 0 0 0\nBRICK 1 1\n", "keyword BRICK"),
        ("a.vtu", SQUARES["text.vtu"][:200], "truncated"),
        ("a.vtu", "<a><b></a>", "not XML"),
        ("a.tec", 'VARIABLES = "U" "V"\nZONE I=2\n0 0\n1 1\n', "do not name the coordinates"),
        ("a.step", "ISO", "not a mesh format"),
    ],
)
def test_an_error_names_its_cause(load, name, content, cause):
    with pytest.raises(sn.FileError, match=cause):
        load(name, content)


def test_a_ply_cloud_with_an_empty_face_element(load):
    faces = FACE_LIST.replace("face 2", "face 0")
    for content in ply("ascii", faces) + ROWS.encode(), ply("binary_little_endian", faces) + packed("<f4", *SPATIAL):
        K = load("a.ply", content)
        assert (K.dim, K.points.tolist()) == (0, SQUARE)


def test_gmsh_views_go_by_tag(load):
    view = '$NodeData\n1\n"u"\n1\n0.0\n3\n0\n1\n3\n2 0.2\n9 0.9\n7 0.7\n$EndNodeData\n'
    K = load("a.msh", SQUARES["sparse_tags.msh"] + view)
    np.testing.assert_array_equal(K.point_data["u"], [0.9, np.nan, 0.7, 0.2])
    assert K.cell_data["gmsh:physical"].tolist() == [1, 1]


@pytest.mark.parametrize("order", "<>")
def test_binary_gmsh_2_has_a_header_for_each_run_of_elements(load, order):
    def content(header):
        nodes = b"".join(struct.pack(f"{order}i3d", tag, *point) for tag, point in enumerate(SPATIAL, 1))
        runs = packed(f"{order}i4", 1, 1, 0, 1, 1, 2, 2, 1, 2, 2, 7, 1, 1, 2, 3, *header, 3, 8, 1, 3, 4)
        sections = (
            b"$MeshFormat\n2.2 1 8\n%b\n$EndMeshFormat\n$Nodes\n4\n%b\n$EndNodes\n$Elements\n3\n%b\n$EndElements\n"
        )
        return sections % (packed(f"{order}i4", 1), nodes, runs)

    K = load("a.msh", content([2, 1, 1]))
    assert (K.cells.tolist(), K.cell_data["gmsh:physical"].tolist()) == (HALVES, [7, 8])
    for header in [2, 2, 1], [2, -1, 1], [2, 0, 1], [2, 1, 2**31 - 1], [2, 1, -1], [4, 1, 1]:
        with pytest.raises(sn.FileError, match="truncated"):
            load("a.msh", content(header))


def test_cells_and_their_data_keep_the_order_of_the_file(load):
    K = load("a.off", f"OFF 5 3 0\n{ROWS}2 0 0\n3 1 4 2 9 0 0\n4 0 1 2 3 8 0 0\n3 2 4 3 7 0 0")
    assert K.cells.tolist() == [[1, 4, 2], *HALVES, [2, 4, 3]]
    assert K.cell_data["color"][:, 0].tolist() == [9, 8, 8, 7]
    assert K.source.parents.tolist() == [0, 2, 2, 1]


def test_the_pieces_of_a_vtu_are_welded(load):
    head, piece, tail = (
        SQUARES["text.vtu"].replace(b"<Piece", b"|<Piece").replace(b"</Piece>", b"</Piece>|").split(b"|")
    )
    beside = piece.replace(ROWS.encode(), b"1 0 0 2 0 0 2 1 0 1 1 0")
    assert load("a.vtu", head + piece + beside + tail).cells.tolist() == [*HALVES, [1, 4, 5], [1, 5, 2]]


def test_vtk_grids_and_attributes(load):
    K = load(
        "a.vtk",
        f"{VTK}DATASET STRUCTURED_POINTS\nDIMENSIONS 3 2 2\nORIGIN 1 0 0\nSPACING 1 2 3\n"
        "CELL_DATA 2\nSCALARS a%20b int\nLOOKUP_TABLE default\n4 5\n"
        "FIELD f 2\ns 1 2 string\nx\n\nv 2 2 float\n1 2 3 4\n",
    )
    assert K.measures.sum() == pytest.approx(12)
    assert K.cell_data["a b"].tolist() == [4] * 6 + [5] * 6
    assert K.cell_data["v"][-1].tolist() == [3, 4]


def test_abaqus_instances_are_placed(load, tmp_path):
    (tmp_path / "part.txt").write_text("*Node\n1, 0, 0, 0\n2, 1, 0, 0\n3, 0, 1, 0\n*Element, type=S3\n1, 1, 2, 3\n")
    K = load(
        "a.inp",
        "*Part, name=p\n*Include, input=part.txt\n*End Part\n*Assembly\n*Instance, name=a, part=p\n*End Instance\n"
        "*Instance, name=b, part=P\n2, 0, 0\n0, 0, 0, 0, 0, 1, 90\n*End Instance\n*End Assembly\n",
    )
    assert K.cells.tolist() == [[0, 1, 2], [3, 4, 5]]
    np.testing.assert_allclose(K.points[3:], [[0, 2], [0, 3], [-1, 2]], atol=1e-15)


def test_higher_order_nodes_stay_in_the_source(load, tmp_path):
    (tmp_path / "a.ele").write_text("1 6 1\n0 0 1 2 3 4 5 7\n")
    K = load("a.node", "6 2 0 0 # a\n0 0 0\n1 2 0\n2 0 2\n3 1 1\n4 0 1\n5 1 0\n")
    assert K.cells.tolist() == [[0, 1, 2]]
    assert K.n_vertices == 6
    assert (K.source.blocks[0].kind, K.source.blocks[0].nodes.tolist()) == ("triangle6", [[0, 1, 2, 5, 3, 4]])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("a.msh", {"file_format": f, "binary": b}) for f in ("gmsh", "gmsh22") for b in (True, False)),
        *(("a.vtk", {"file_format": f, "binary": b}) for f in ("vtk42", "vtk") for b in (True, False)),
        *(("a.vtu", {"compression": c}) for c in (None, "zlib", "lzma")),
        *(("a.xdmf", {"data_format": f}) for f in ("XML", "Binary", "HDF")),
        *((f"a.{suffix}", {}) for suffix in ("mesh", "meshb", "inp", "node", "nas", "med", "su2", "vol")),
    ],
)
def test_what_meshio_writes(tmp_path, name, options):
    K = sn.box([0, 0, 0], [1, 2, 3], 2)
    meshio.write(tmp_path / name, meshio.Mesh(K.points.copy(), [("tetra", K.cells.copy())]), **options)
    loaded = sn.load(tmp_path / name)
    np.testing.assert_array_equal(loaded.points, K.points)
    np.testing.assert_array_equal(loaded.cells, K.cells)


def test_an_xdmf_series_gives_its_last_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(SPATIAL.astype(float), [("triangle", np.array(HALVES))])
        for time in 1.0, 2.0:
            writer.write_data(time, point_data={"u": np.full(4, time)})
    K = sn.load("a.xdmf")
    assert (K.cells.tolist(), K.point_data["u"].tolist()) == (HALVES, [2] * 4)


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "stl", "glb", "gltf"])
def test_what_trimesh_writes(tmp_path, suffix):
    mesh = trimesh.creation.icosphere(1)
    mesh.export(tmp_path / f"a.{suffix}")
    K = sn.load(tmp_path / f"a.{suffix}")
    assert K.n_vertices == 42
    np.testing.assert_allclose(K.points[K.cells], mesh.triangles, atol=1e-7)


def test_the_public_meshes_match_their_manifest(shared):
    rows = list(csv.DictReader((shared / "meshes" / "manifest.csv").read_text().splitlines()))
    assert len(rows) == 43
    for row in rows:
        K = sn.load(shared / "meshes" / row["file"])
        found = {"vertices": K.n_vertices, "cell_dim": K.dim, "top_simplices": len(K.cells)}
        if row["betti"]:
            found["betti"] = " ".join(map(str, sn.betti_numbers(K)))
        assert all(row[name] in ("", str(value)) for name, value in found.items()), (row["file"], found)
        assert K.measures.sum() == pytest.approx(float(row["measure"]), rel=5e-4), row["file"]
        assert (K.ambient_dim == 2) == ("planar" in row["note"])


def test_the_public_solver_files_match_their_manifest(shared):
    pytest.importorskip("pyvista_frd")
    for row in csv.DictReader((shared / "solvers" / "manifest.csv").read_text().splitlines()):
        K = sn.load(shared / "solvers" / row["file"], step=0)
        assert row["cell_dim"] in ("", str(K.dim)), row["file"]
        slack = 1e-2 if row["file"] in ("PentaHexa.vtk", "StructuredGrid.vts") else 1e-6  # Their faces are warped.
        assert not row["measure"] or K.measures.sum() == pytest.approx(float(row["measure"]), rel=slack), row["file"]


def test_blanked_cells_and_bytes_in_legacy_vtk(load):
    K = load(
        "a.vtk",
        f"{VTK}DATASET STRUCTURED_POINTS\nDIMENSIONS 5 2 1\n"
        "CELL_DATA 4\nCOLOR_SCALARS label 1\n0 0.0117647 0.0352941 1\n"
        "FIELD f 1\nvtkGhostType 1 4 unsigned_char\n32 0 0 0\n"
        "POINT_DATA 10\nFIELD f 1\nvtkGhostType 1 10 unsigned_char\n"
        "0 0 0 0 2 0 0 0 0 0\n",
    )
    assert (K.n_vertices, {name: f.tolist() for name, f in K.cell_data.items()}) == (10, {"label": [3, 3, 9, 9]})
    assert K.source.origin.left_out == ("2 ghost or blanked cells",)


def test_tecplot_zones_share_variables_and_have_times(load, tmp_path):
    first = "VARIABLES = X Y P\nZONE I=3 J=2 DATAPACKING=BLOCK VARLOCATION=([3]=CELLCENTERED) SOLUTIONTIME=.5\n"
    later = "ZONE I=3 J=2 DATAPACKING=BLOCK VARLOCATION=([3]=CELLCENTERED) VARSHARELIST=([1-2]=1) SOLUTIONTIME=2\n"
    K = load("a.tec", f"{first}0 1 3 0 1 3\n0 0 0 1 1 1\n5 6\n{later}7 8\n")
    assert (K.measures.sum(), K.cell_data["P"].tolist()) == (3, [7, 7, 8, 8])
    assert sn.load_series(tmp_path / "a.tec").times.tolist() == [0.5, 2]


def test_su2_zones_and_markers(load):
    zone = (
        "IZONE= {0}\nNDIME= 2\nNELEM= 1\n5 0 1 2\nNPOIN= 3\n0 0\n{0} 0\n"
        "0 1\nNMARK= 1\nMARKER_TAG= floor\nMARKER_ELEMS= 1\n3 0 1\n"
    )
    K = load("a.su2", "NZONE= 2\n" + zone.format(1) + zone.format(2))
    assert (K.measures.tolist(), K.groups["floor"].vertices.tolist()) == ([0.5, 1], [0, 1, 3, 4])
    assert K.groups["zone_2"].cells.tolist() == [1]


def test_what_meshios_own_readers_get_wrong(load, tmp_path):
    corners = [[0, 0, 0], [0.1234567890123, 0, 0], [0, 1, 0], [0, 0, 1]]
    rows = "".join(" ".join(map(str, row)) + "\n" for row in corners)
    K = load("a.ugrid", f"4 1 0 1 0 0 0\n{rows}1 2 3\n7\n1 2 3 4\n")
    assert (K.points.tolist(), K.groups["surface_7"].vertices.tolist()) == (corners, [0, 1, 2])
    points = "".join(f"GRIDPOINT {i} {row}\n" for i, row in enumerate(rows.splitlines(), 1))
    K = load("a.f3grid", f'* a\n{points}ZONE T4 9 1 2 3 4\nZGROUP "clay"\n9\n')
    assert (K.cells.tolist(), K.groups["clay"].cells.tolist()) == ([[0, 1, 2, 3]], [0])
    for name, dim, size in ("facets", 1, 5), ("region", 2, 2):
        entities = "".join(f'<entity index="{i}" value="{i + 3}"/>' for i in range(size))
        (tmp_path / f"a_{name}.xml").write_text(
            f'<dolfin><mesh_function dim="{dim}">{entities}</mesh_function></dolfin>'
        )
    K = load("a.xml", SQUARES["ordered.xml"])
    assert (K.cell_data["region"].tolist(), K.source.origin.left_out) == (
        [3, 4],
        ("the mesh function in a_facets.xml",),
    )
