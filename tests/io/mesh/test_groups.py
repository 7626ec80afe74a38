"""Named groups, from Gmsh's own files and through every format that holds them."""

import numpy as np
import pytest

import simplexnet as sn
from tests.io.mesh.samples import again


@pytest.fixture
def blocks(gmsh, tmp_path):
    """Write two unit cubes side by side, in groups that overlap."""

    def written(version=4.1, binary=0, order=1, partitions=0):
        gmsh.clear()
        gmsh.model.occ.fragment(
            [(3, gmsh.model.occ.addBox(0, 0, 0, 1, 1, 1))], [(3, gmsh.model.occ.addBox(1, 0, 0, 1, 1, 1))]
        )
        gmsh.model.occ.synchronize()
        gmsh.model.addPhysicalGroup(3, [1], 11, "soft part")
        gmsh.model.addPhysicalGroup(3, [2], 22)
        gmsh.model.addPhysicalGroup(3, [1, 2], 33, "both")
        gmsh.model.addPhysicalGroup(2, [-1], 5, "wall")
        gmsh.option.setNumber("Mesh.MeshSizeMin", 0.6)
        gmsh.model.mesh.generate(3)
        gmsh.model.mesh.setOrder(order)
        if partitions:
            gmsh.model.mesh.partition(partitions)
        gmsh.option.setNumber("Mesh.MshFileVersion", version)
        gmsh.option.setNumber("Mesh.Binary", binary)
        gmsh.write(str(tmp_path / "a.msh"))
        return tmp_path / "a.msh"

    return written


def sizes(K):
    return {name: round(sn.subcomplex(K, name).measures.sum(), 9) for name in K.groups}


SIZES = {"soft part": 1, "volume_22": 1, "both": 2, "wall": 1}


@pytest.mark.parametrize("partitions", [0, 3])
@pytest.mark.parametrize(("version", "binary"), [(2.2, 0), (2.2, 1), (4.0, 0), (4.1, 0), (4.1, 1)])
def test_physical_groups(blocks, version, binary, partitions):
    K = sn.load(blocks(version, binary, partitions=partitions))
    assert sizes(K) == SIZES and K.measures.sum() == pytest.approx(2)
    assert set(K.cell_data["gmsh:physical"]) == {11, 22}
    np.testing.assert_array_equal(K.groups["wall"].vertices, np.flatnonzero(K.points[:, 0] == 0))


@pytest.mark.parametrize("suffix", ["msh", "inp", "med", "npz"])
def test_convert_and_warp_keep_them(blocks, cli, suffix, tmp_path):
    K, cage = sn.load(source := blocks(order=2)), sn.box([-1] * 3, [3] * 3)
    left_out = cli("convert", source, "-o", tmp_path / f"b.{suffix}", "--lossy", "--json").json["left_out"]
    assert not any("group" in what for what in left_out)
    sn.warp_file(sn.PLMap(cage, cage.points + 1), source, tmp_path / f"c.{suffix}".replace("npz", "msh"), lossy=True)
    for L in sn.load(tmp_path / f"b.{suffix}"), sn.load(tmp_path / f"c.{suffix}".replace("npz", "msh")):
        assert sizes(L) == SIZES and not L.lower
        assert all(np.array_equal(L.groups[name].vertices, group.vertices) for name, group in K.groups.items())


@pytest.mark.parametrize("overlap", [False, True])
def test_gmsh_reads_the_groups_that_we_write(blocks, gmsh, overlap, tmp_path):
    K = sn.load(blocks())
    groups = {name: group for name, group in K.groups.items() if overlap or name != "both"}
    K = sn.Complex(K.cells, K.points, {"t": K.points[:, 0]}).with_groups(groups | {"tip": [0, 3]})
    sn.save(K, tmp_path / "b.msh")
    assert (tmp_path / "b.msh").read_bytes()[12:15] == (b"4.1" if overlap else b"2.2")
    gmsh.clear()
    gmsh.open(str(tmp_path / "b.msh"))
    found = {gmsh.model.getPhysicalName(*key) or "volume_22": key for key in gmsh.model.getPhysicalGroups()}
    assert found.keys() == K.groups.keys() and found["wall"] == (2, 5)
    for name, key in found.items():
        nodes = [
            n
            for tag in gmsh.model.getEntitiesForPhysicalGroup(*key)
            for n in gmsh.model.mesh.getElements(key[0], tag)[2]
        ]
        np.testing.assert_array_equal(np.unique(np.concatenate(nodes)) - 1, K.groups[name].vertices)
    _, tags, values, _, _ = gmsh.view.getModelData(gmsh.view.getTags()[0], 0)
    np.testing.assert_array_equal(np.ravel(values), K.points[tags - 1, 0])


def test_what_a_format_cannot_hold_of_them_is_said(blocks, cli, tmp_path):
    def left_out(suffix):
        return "; ".join(cli("convert", source, "-o", tmp_path / f"b.{suffix}", "--lossy", "--json").json["left_out"])

    source = blocks()
    assert left_out("vtu") == "the groups 'soft part', 'both', 'wall'"
    assert "the group names 'soft part', 'wall'" in left_out("mesh")
    assert sizes(sn.load(tmp_path / "b.mesh")) == {"volume_11": 1, "volume_22": 1, "surface_5": 1}
    assert "'wall'" not in left_out("su2") and sizes(sn.load(tmp_path / "b.su2")) == {"wall": 1}
    assert "the groups" in cli("subdivide", source, "-o", tmp_path / "c.msh").out


def test_a_part_keeps_its_elements_and_its_own_groups(blocks, cli, tmp_path):
    K = sn.load(source := blocks(order=2))
    assert "wall" in cli("info", source, "--json").json["groups"]
    for name, kind, groups in ("soft part", "tetra10", {"soft part", "both", "wall"}), ("wall", "triangle6", set()):
        cli("convert", source, "--group", name, "-o", tmp_path / "part.npz")
        part = sn.load(tmp_path / "part.npz")
        assert (part.source.blocks[0].kind, part.n_vertices) == (kind, len(K.groups[name].vertices))
        assert part.groups.keys() - {name} == groups - {name}
        assert again(part, tmp_path / "part.vtu").measures.sum() == pytest.approx(1)
    with pytest.raises(sn.InputError, match="the groups are: soft part"):
        sn.subcomplex(K, "floor")


def test_a_changed_label_wins_over_the_groups_that_it_came_with(blocks, tmp_path):
    K = sn.load(blocks())
    L = again(K.with_data(cell_data={"gmsh:physical": np.full(len(K.cells), 7)}), tmp_path / "b.msh")
    assert sizes(L) == {"volume_7": 2, "wall": 1}


@pytest.mark.parametrize("suffix", ["msh", "inp", "med"])
def test_a_group_with_a_node_set_of_its_own_and_a_beam(suffix, tmp_path):
    nodes = "*Node\n1,0,0\n2,1,0\n3,0,1\n4,3,0\n*Nset,nset=all\n1,4\n"
    elements = "*Element,type=CPS3,elset=all\n1,1,2,3\n*Element,type=T3D2,elset=all\n2,2,4\n"
    (tmp_path / "a.inp").write_text(nodes + elements)
    K = again(sn.load(tmp_path / "a.inp"), tmp_path / f"b.{suffix}")
    ((name, group),) = K.groups.items()
    assert (name, group.vertices.tolist(), group.cells.tolist(), group.lower[0].tolist()) == (
        "all",
        [0, 3],
        [0],
        [[1, 3]],
    )
    assert [block.tolist() for block in K.blocks] == [[[0, 1, 2]], [[1, 3]]]


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf"])
def test_save_leaves_groups_out_of_a_new_file_but_not_out_of_its_input(suffix, tmp_path):
    path, K = tmp_path / f"a{suffix}", sn.box([0, 0], [1, 1]).with_groups({"tip": [3]})
    path.write_text("damaged")
    for _ in range(2):
        sn.save(K, path)
    assert not sn.load(path).groups
    with pytest.raises(sn.FileError, match="it is the input, and would lose the groups 'tip'"):
        sn.save(sn.load(path).with_groups({"tip": [3]}), path)


@pytest.mark.parametrize("change", [lambda K: K, sn.orient, lambda K: sn.subcomplex(K, [1])])
def test_a_changed_mesh_does_not_replace_the_file_that_its_groups_came_from(change, tmp_path):
    text = """<Xdmf Version="3.0"><Domain><Grid>
        <Geometry GeometryType="XY"><DataItem Dimensions="4 2">0 0 1 0 1 1 0 1</DataItem></Geometry>
        <Topology TopologyType="Triangle"><DataItem Dimensions="2 3" DataType="Int">0 1 2 0 3 2</DataItem></Topology>
        <Set Name="steel" SetType="Cell"><DataItem Dimensions="1" DataType="Int">1</DataItem></Set>
    </Grid></Domain></Xdmf>"""
    (path := tmp_path / "a.xdmf").write_text(text)
    with pytest.raises(sn.FileError, match=r"(the groups 'steel'|not in this part).*Name another file"):
        sn.save(change(sn.load(path)), path, lossy=True)
    assert path.read_text() == text
    assert list(tmp_path.iterdir()) == [path]


def test_su2_markers_of_one_name_are_one_group(tmp_path):
    mesh = "NDIME= 2\nNELEM= 1\n9 0 1 2 3\nNPOIN= 4\n0 0\n2 0\n2 1\n0 1\nNMARK= 3\n"
    markers = [("wall", "0 1"), ("inlet", "3 0"), ("wall", "2 3")]
    (tmp_path / "a.su2").write_text(mesh + "".join(f"MARKER_TAG= {n}\nMARKER_ELEMS= 1\n3 {e}\n" for n, e in markers))
    assert sizes(sn.load(tmp_path / "a.su2")) == {"wall": 4, "inlet": 1}
