"""Time steps and partitions, in every format that has them."""

import subprocess
import sys
from pathlib import Path

import h5py
import meshio
import numpy as np
import pytest
from scipy.io import netcdf_file

import simplexnet as sn

CUBE = sn.box([0, 0, 0], [1, 1, 1])
TIMES = [0.5, 2.0, 3.25]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pv():
    return pytest.importorskip("pyvista")


def at(time):
    return CUBE.with_data({"u": time * CUBE.points[:, 0]})


def xdmf():
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(CUBE.points, [("tetra", CUBE.cells)])
        for time in TIMES:
            writer.write_data(time, point_data=dict(at(time).point_data))


def pvd():
    for time in TIMES:
        sn.save(at(time), f"a{time}.vtu")
    entries = "".join(f'<DataSet timestep="{time}" file="a{time}.vtu"/>' for time in TIMES[::-1])
    Path("a.pvd").write_text(f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>')


def msh():
    sn.save(CUBE, "a.msh")
    with Path("a.msh").open("ab") as file:
        for step, time in enumerate(TIMES):
            rows = np.rec.fromarrays([np.arange(1, 9), at(time).point_data["u"]], "<i4,<f8").tobytes()
            file.write(f'$NodeData\n1\n"u"\n1\n{time}\n3\n{step}\n1\n8\n'.encode() + rows + b"\n$EndNodeData\n")


def med():
    sn.save(at(1), "a.med")
    with h5py.File("a.med", "r+") as file:
        (first,) = field = file["CHA/u"]
        for step, time in enumerate(TIMES):
            field.copy(first, str(step))
            field[str(step)].attrs["PDT"] = time
            field[f"{step}/NOE/MED_NO_PROFILE_INTERNAL/CO"][:] = at(time).point_data["u"]
        del field[first]


def vtkhdf():
    """Have VTK's writer ask a source for each step."""
    pytest.importorskip("pyvista")
    import vtkmodules.all as vtk
    from vtkmodules.util.vtkAlgorithm import VTKPythonAlgorithmBase

    pipeline = vtk.vtkStreamingDemandDrivenPipeline

    class Steps(VTKPythonAlgorithmBase):
        def RequestInformation(self, request, inputs, outputs):
            outputs.GetInformationObject(0).Set(pipeline.TIME_STEPS(), TIMES, 3)
            outputs.GetInformationObject(0).Set(pipeline.TIME_RANGE(), TIMES[::2], 2)
            return 1

        def RequestData(self, request, inputs, outputs):
            time, grid = (
                outputs.GetInformationObject(0).Get(pipeline.UPDATE_TIME_STEP()),
                vtk.vtkDataObject.GetData(outputs),
            )
            grid.ShallowCopy(sn.to_pyvista(at(time)))
            grid.GetInformation().Set(grid.DATA_TIME_STEP(), time)
            return 1

    source, own = (
        Steps(0, outputType="vtkUnstructuredGrid"),
        vtk.vtkHDFWriter(file_name="a.vtkhdf", write_all_time_steps=True),
    )
    own.SetInputConnection(source.GetOutputPort())
    own.Write()


def exo():
    """Two blocks, a node set, a side set, and displacements that a viewer would add to the points."""
    pytest.importorskip("pyvista")
    with netcdf_file("a.exo", "w") as file:
        file.api_version = file.version = np.float32(5.1)
        file.floating_point_word_size, file.file_size, file.title = 8, 1, "cube"
        sizes = {"time_step": None, "len_name": 33, "len_string": 33, "num_dim": 3, "num_nodes": 8, "num_elem": 6}
        sizes |= {"num_el_blk": 2, "num_node_sets": 1, "num_side_sets": 1, "num_nod_ns1": 2, "num_side_ss1": 1}
        sizes |= {
            "num_el_in_blk1": 3,
            "num_el_in_blk2": 3,
            "num_nod_per_el1": 4,
            "num_nod_per_el2": 4,
            "num_nod_var": 4,
        }
        for name, size in sizes.items():
            file.createDimension(name, size)

        def put(name, axes, values, code="i", **attributes):
            if code == "c":
                values, axes = np.array(values, "S33").view("S1").reshape(-1, 33), f"{axes} len_name"
            variable = file.createVariable(name, code, axes.split())
            variable[:] = np.array(values)
            for key, value in attributes.items():
                setattr(variable, key, value)

        put("time_whole", "time_step", TIMES, "d")
        for short, axis, names in (
            ("eb", "el_blk", ["a", "b"]),
            ("ns", "node_sets", ["tip"]),
            ("ss", "side_sets", ["lid"]),
        ):
            put(f"{short}_status", f"num_{axis}", [1] * len(names))
            put(f"{short}_prop1", f"num_{axis}", [10, 20][: len(names)])
            file.variables[f"{short}_prop1"].name = "ID"
            put(f"{short}_names", f"num_{axis}", names, "c")
        for i, cells in enumerate(np.split(CUBE.cells, 2), 1):
            put(f"connect{i}", f"num_el_in_blk{i} num_nod_per_el{i}", cells + 1, elem_type="TETRA")
        put("node_ns1", "num_nod_ns1", [8, 2])
        put("elem_ss1", "num_side_ss1", [5])
        put("side_ss1", "num_side_ss1", [2])
        put("name_nod_var", "num_nod_var", ["DISPLX", "DISPLY", "DISPLZ", "u"], "c")
        for i, (axis, column) in enumerate(zip("xyz", CUBE.points.T, strict=True), 1):
            put(f"coord{axis}", "num_nodes", column, "d")
            put(f"vals_nod_var{i}", "time_step num_nodes", [column] * 3, "d")
        put("vals_nod_var4", "time_step num_nodes", [at(time).point_data["u"] for time in TIMES], "d")


def vtu(mode=2):
    writer = pytest.importorskip("vtkmodules.vtkIOXML").vtkXMLUnstructuredGridWriter(file_name="a.vtu", data_mode=mode)
    writer.SetInputData(grid := sn.to_pyvista(at(0)))
    writer.SetNumberOfTimeSteps(3)
    writer.Start()
    for time in TIMES:
        grid.point_data["u"] = at(time).point_data["u"]
        writer.WriteNextTime(time)
    writer.Stop()


@pytest.mark.parametrize("write", [xdmf, pvd, msh, med, exo, vtkhdf, vtu, lambda: vtu(0)])
def test_each_step_is_read(write, cli):
    write()
    path = f"a.{write.__name__.replace('<lambda>', 'vtu')}"
    S = sn.load_series(path)
    assert S.times.tolist() == TIMES
    for K, time in (S[1], 2), (S[0], 0.5), (S[-1], 3.25), (sn.load(path), 3.25), (sn.load(path, step=-2), 2):
        assert K.points.max() == 1 and K.measures.sum() == pytest.approx(1)
        np.testing.assert_array_equal(K.point_data["u"], time * K.points[:, 0])
    facts = cli("info", path, "--step", "1", "--json").json
    assert (facts["times"], facts["step"]) == (TIMES, 1) and "2 other time steps" in facts["not_loaded"]
    cli("convert", path, "--step", "0", "-o", "first.vtu")
    assert sn.load("first.vtu").point_data["u"].max() == 0.5
    with pytest.raises(sn.FileError, match="steps are 0 to 2"):
        sn.load(path, step=3)


@pytest.mark.parametrize("write", [xdmf, msh, vtu])
def test_warp_keeps_every_step(write):
    write()
    path, cage = f"a.{write.__name__}", sn.box([-1] * 3, [2] * 3)
    assert sn.warp_file(sn.PLMap(cage, 2 * cage.points), path, path)["left_out"] == []
    S = sn.load_series(path)
    assert [(K.measures.sum(), K.point_data["u"].max()) for K in S] == [(pytest.approx(8), time) for time in TIMES]
    assert (
        "2 other time steps" in sn.warp_file(sn.PLMap(cage, cage.points), path, "b.vtk", outside="extend")["left_out"]
    )


def test_exodus_keeps_its_numbering_and_its_sets():
    exo()
    K = sn.load("a.exo")
    assert (K.points.tolist(), K.cells.tolist(), K.lower) == (CUBE.points.tolist(), CUBE.cells.tolist(), ())
    assert (K.groups["b"].cells.tolist(), K.groups["b"].number) == ([3, 4, 5], 20)
    assert [K.groups[name].vertices.tolist() for name in ("tip", "lid")] == [[1, 7], sorted(CUBE.cells[4, 1:])]


def test_a_list_of_files_is_read_when_it_is_asked_for(pv, cli):
    pvd()
    names = [f"a{time}.vtu" for time in TIMES]
    assert "overwrite the input" in cli("convert", "a.pvd", "-o", names[0]).err
    Path(names[1]).write_text("still being written")
    for S, times in (
        (sn.load_series(names), [0, 1, 2]),
        (sn.load_series(names, times=TIMES), TIMES),
        (sn.load_series("a.pvd"), TIMES),
    ):
        assert (S.times.tolist(), S[2].point_data["u"].max()) == (times, 3.25)
        with pytest.raises(sn.FileError, match=names[1]):
            S[1]
    for time, name in zip(TIMES, names, strict=True):
        grid = sn.to_pyvista(at(time))
        grid.field_data["TimeValue"] = [time]
        grid.save(name)
    S = sn.load_series(names[::-1])
    assert S.times.tolist() == TIMES == [K.point_data["u"].max() for K in S]


def test_a_gmsh_step_that_covers_some_nodes_is_nan_elsewhere():
    view = '$NodeData\n1\n"u"\n1\n{0}\n3\n{0}\n1\n{1}\n{2}$EndNodeData\n'
    head = (
        "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n2\n1 0 0 0\n"
        "2 1 0 0\n$EndNodes\n$Elements\n1\n1 1 0 1 2\n$EndElements\n"
    )
    Path("a.msh").write_text(
        head + view.format(0, 1, "1 5\n") + view.format(0, 1, "2 6\n") + view.format(1, 1, "2 7\n")
    )
    np.testing.assert_array_equal([K.point_data["u"] for K in sn.load_series("a.msh")], [[5, 6], [np.nan, 7]])


def item(values, kind="Float"):
    shape, text = (" ".join(map(str, numbers)) for numbers in (np.shape(values), np.ravel(values)))
    return f'<DataItem NumberType="{kind}" Dimensions="{shape}">{text}</DataItem>'


def triangle(size, name):
    topology = f'<Topology TopologyType="Triangle">{item([[0, 1, 2]], "Int")}</Topology>'
    return (
        f'<Grid Name="{name}">{topology}<Geometry GeometryType="XY">{item(size * np.eye(3, 2, -1))}</Geometry></Grid>'
    )


def write_xdmf(name, text):
    Path(name).write_text(f'<Xdmf xmlns:xi="http://www.w3.org/2001/XInclude"><Domain>{text}</Domain></Xdmf>')


def test_xdmf_steps_take_the_mesh_that_they_name():
    write_xdmf("far.xdmf", triangle(6, "far"))
    pointer = "xpointer(//Grid[@Name='{}']/*[self::Topology or self::Geometry])"
    linear = 'ItemType="FiniteElementFunction" ElementFamily="CG" ElementDegree="1" Center="Other"'
    field = f'<Attribute Name="u" {linear}>{item([1, 2, 0, 4, 5, 3], "UInt")}{item([3, 1, 2, 6, 4, 5])}</Attribute>'
    steps = [
        f'<Grid><xi:include {href} xpointer="{pointer.format(name)}"/>{field}</Grid>'
        for href, name in (("", "b"), ('href="far.xdmf"', "far"), ("", "a"))
    ]
    times = f'<Time TimeType="List">{item(TIMES)}</Time>'
    write_xdmf(
        "a.xdmf", f'{triangle(2, "a")}{triangle(4, "b")}<Grid CollectionType="Temporal">{times}{"".join(steps)}</Grid>'
    )
    cage = sn.box([-1, -1], [7, 7])
    sn.warp_file(sn.PLMap(cage, cage.points / 2), "a.xdmf", "b.xdmf")
    for path, areas in ("a.xdmf", [8, 18, 2]), ("b.xdmf", [2, 4.5, 0.5]):
        S = sn.load_series(path)
        assert (S.times.tolist(), [K.measures.sum() for K in S]) == (TIMES, pytest.approx(areas))
        assert S[1].point_data["u"].tolist() == [[1, 4], [2, 5], [3, 6]]


def test_the_mesh_tags_of_fenics_are_groups():
    tags = f'<Topology TopologyType="PolyLine" NodesPerElement="2">{item([[0, 1], [1, 2]], "Int")}</Topology>'
    tags += f'<Attribute Name="facets" Center="Cell">{item([7, 8], "Int")}</Attribute>'
    write_xdmf(
        "a.xdmf", f'{triangle(1, "m")}<Grid><xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>{tags}</Grid>'
    )
    K = sn.load("a.xdmf")
    assert (K.n_vertices, {name: g.vertices.tolist() for name, g in K.groups.items()}) == (
        3,
        {"facets_7": [0, 1], "facets_8": [1, 2]},
    )


@pytest.mark.parametrize("suffix", ["pvtu", "pvti", "vtu"])
def test_pieces_are_welded_and_their_ghosts_dropped(pv, suffix):
    import vtkmodules.all as vtk

    source = vtk.vtkRTAnalyticSource(whole_extent=(0, 4, 0, 3, 0, 2))
    last = source if suffix == "pvti" else vtk.vtkDataSetTriangleFilter(input_connection=source.output_port)
    name = {"pvtu": "PUnstructuredGrid", "pvti": "PImageData", "vtu": "UnstructuredGrid"}[suffix]
    writer = getattr(vtk, f"vtkXML{name}Writer")(file_name=f"a.{suffix}", number_of_pieces=3, ghost_level=1)
    writer.SetInputConnection(last.output_port)
    if suffix != "vtu":
        writer.SetEndPiece(2)
    writer.Write()
    K = sn.load(f"a.{suffix}")
    assert (K.n_vertices, K.measures.sum(), list(K.point_data)) == (60, pytest.approx(24), ["RTData"])
    assert sn.boundary(K).measures.sum() == pytest.approx(52)


def test_blocks_are_groups_and_stay_apart_where_a_field_jumps(pv):
    left, right = (pv.ImageData(dimensions=(2, 2, 2), origin=(x, 0, 0)) for x in (0, 1))
    for jump, vertices in (0, 12), (1, 16):
        left["T"], right["T"] = left.points[:, 0], right.points[:, 0] + jump
        tree = pv.MultiBlock({"left": left, "more": pv.MultiBlock({"right": right.cast_to_structured_grid()})})
        tree.save("a.vtm")
        for K in sn.load("a.vtm"), sn.from_pyvista(tree):
            assert (K.n_vertices, sorted(K.groups)) == (vertices, ["left", "more", "right"])
            assert K.groups["right"].cells.tolist() == [*range(6, 12)]


@pytest.mark.parametrize("suffix", ["vti", "vtr", "vts", "vtkhdf", "exo", "case", "cgns", "frd"])
def test_a_damaged_result_is_refused_quietly(pv, suffix, capfd):
    Path(f"a.{suffix}").write_text("not what it says\n" * 9)
    with pytest.raises(sn.FileError, match=f"a.{suffix}"):
        sn.load(f"a.{suffix}")
    assert capfd.readouterr().out == ""


def test_a_refusal_names_the_extra():
    Path("a.exo").write_text("results")
    script = "import sys; sys.modules['pyvista'] = None; from simplexnet.cli.main import main; main(['info', 'a.exo'])"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 1 and "a.exo" in run.stderr and "[results]" in run.stderr


def test_numbered_files_go_in_the_order_of_their_numbers(tmp_path):
    K = sn.box([0, 0], [1, 1])
    for step in (1, 2, 10):
        sn.save(K.with_data({"T": np.full(4, step)}), tmp_path / f"step_{step}.vtu")
    assert [step.point_data["T"][0] for step in sn.load_series(sorted(tmp_path.iterdir()))] == [1, 2, 10]
