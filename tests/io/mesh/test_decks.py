"""Nastran and Abaqus decks, written by hand from their manuals."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import simplexnet as sn
from simplexnet.geometry.elements.table import element
from tests.io.mesh.samples import straight_nodes

CUBE = straight_nodes("hexahedron")


@pytest.fixture
def load(tmp_path):
    def written(text, name="a.bdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return sn.load(tmp_path / name, 3)

    return written


def card(style, name, *fields):
    """The lines of one card."""
    each, large = (4, "*") if "large" in style else (8, "")
    rows = [[str(field) for field in fields[i : i + each]] for i in range(0, len(fields), each)]
    if style == "one line":
        return [",".join([name, *map(str, fields)])]
    marks = [f"{large or '+'}{name[1]}{fields[0]}{i}" if "marked" in style else large for i in range(len(rows))]
    lines = []
    for i, row in enumerate(rows):
        head, tail = marks[i - 1] if i else name + large, marks[i] if i + 1 < len(rows) else ""
        row += [""] * (each - len(row)) * bool(tail)
        if "free" in style or style == "tabs":
            lines.append(("\t" if style == "tabs" else ",").join([head, *row, *[tail] * bool(tail)]))
        else:
            lines.append(head.ljust(8) + "".join(field.rjust(64 // each) for field in row) + tail)
    return lines


def grids(points, style="free"):
    return [line for i, point in enumerate(points.tolist(), 1) for line in card(style, "GRID", i, "", *point)]


def assert_straight(K, kind):
    ((found, (nodes,)),) = K.source.blocks
    assert found == kind
    corners = K.points[nodes[: element(kind).shape.corners]]
    np.testing.assert_allclose(K.points[nodes], element(kind).straight @ corners, rtol=0, atol=1e-12)


def between(corners, text):
    """The corners, then the point between each list of them, counted from 1."""
    return np.vstack([corners, *(corners[[int(c) - 1 for c in word]].mean(axis=0) for word in text.split())])


HEXA = between(CUBE, "12 23 34 41 15 26 37 48 56 67 78 85")


@pytest.mark.parametrize(
    "style", ["small", "small marked", "large", "large marked", "free", "free marked", "free large", "one line", "tabs"]
)
def test_every_field_format(load, style):
    lines = grids(HEXA, style) + card(style, "CHEXA", 7, 3, *range(1, 21))
    commented = "".join(f"{line}\r\n$ a, comment\r\n" for line in lines).lower()
    texts = ["\n".join(lines), f"SOL 101\nCEND\nGRID = 1\nBEGIN BULK\n{commented}ENDDATA\nGRID,99\n"]
    for text in texts + ["\n".join(sorted(lines))] * ("marked" in style):
        K = load(text)
        assert_straight(K, "hexahedron20")
        assert (K.n_vertices, K.measures.sum(), list(K.groups)) == (20, pytest.approx(1), ["volume_3"])


@pytest.mark.parametrize(
    ("name", "kind", "edges"),
    [
        ("CTETRA", "tetra10", "12 23 31 14 24 34"),
        ("CPENTA", "wedge15", "12 23 31 14 25 36 45 56 64"),
        ("CPYRAM", "pyramid13", "12 23 34 41 15 25 35 45"),
        ("CQUAD8", "quad8", "12 23 34 41"),
        ("CQUAD", "quad9", "12 23 34 41 1234"),
        ("CTRIA6", "triangle6", "12 23 31"),
        ("CBEAM3", "line3", "12"),
    ],
)
def test_nastrans_node_orders(load, name, kind, edges):
    points = between(straight_nodes(shape := element(kind).shape.name), edges)
    for count, expected in (len(points), kind), (element(kind).shape.corners, shape):
        assert_straight(load("\n".join(grids(points) + card("small", name, 1, 1, *range(1, count + 1)))), expected)


def test_a_missing_node_leaves_its_edge_straight_and_the_others_curved(load):
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [0.5, -0.2, 0], [0.5, 1.2, 0]])
    K = load("\n".join([*grids(points), "CTRIA6,1,1,1,2,3,5", "CTRIA6,2,1,2,4,3,,6"]))
    first, second = K.points[K.source.blocks[0].nodes[:, 3:], :2].tolist()
    assert (first, second) == ([[0.5, -0.2], [0.5, 0.5], [0, 0.5]], [[1, 0.5], [0.5, 1.2], [0.5, 0.5]])
    assert K.n_vertices == 9


def test_numbers_and_replication(load):
    K = load(
        "GRID,1,,1.5-3,-.5+2,7.D-1\n=,*1,=,*(1.),==\n=2\n"
        "GRID    9               1. E+1  +2.     -1.-30\nCROD,1,1,1,2\n=,*1,=,*1,*1\n=(1)\n"
    )
    assert K.points.tolist() == [*([0.0015 + i, -50, 0.7] for i in range(4)), [10, 2, pytest.approx(-1e-30)]]
    assert K.cells.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_continuation_mark_may_open_with_a_blank(load):
    first, second = card("small marked", "CHEXA", 1, 1, *range(1, 9))
    assert_straight(load("\n".join([*grids(CUBE), first, " " + second[1:], "FORCE,1,1", "=,*a"])), "hexahedron")


def test_coordinate_systems_within_systems(load):
    turn, origin = Rotation.random(random_state=1), np.array([1.0, 2, 3])
    frame = origin + turn.apply([[0, 0, 0], [0, 0, 2], [3, 0, 1]])
    lines = card("one line", "CORD2C", 1, "", *frame.ravel().tolist())
    lines += ["CORD2S,2,1,2.,90.,0.,2.,90.,1.", ",3.,90.,0.", "GRDSET,,2", "GRID,1,,0.,0.,0.", "GRID,2,,1.,0.,0."]
    lines += ["GRID,3,,1.,90.,90.", "CORD1R,8,3,2,1,3,1,2,3", "GRID,4,3,1.,2.,3.", "GRID,5,0,4.,5.,6.", "CBAR,1,1,4,5"]
    expected = origin + turn.apply([[0, 2, 0], [0, 2, 1], [-1, 2, 0], [-1, 0, 3]])
    np.testing.assert_allclose(load("\n".join(lines)).points, [*expected, [4, 5, 6]], rtol=0, atol=1e-12)


def test_includes_and_superelements(load, tmp_path):
    load("GRID,2,,3.\n", "sub dir/b.bdf")
    (tmp_path / "sub dir" / "a.inc").write_text("GRID,1\ninclude b.bdf")
    deck = "INCLUDE 'absent.v2001'\nCEND\nBEGIN BULK\n$INCLUDE 'no'\nINCLUDE 'sub dir\\\n   a.inc'\nCROD,1,1,1,2\n"
    K = load(deck + "BEGIN SUPER=1\nGRID,1,,5.\nGRID,2,,7.\nCONROD,1,1,2\nCELAS2,2,1.,1\nENDDATA")
    assert K.measures.tolist() == [3, 2] and "its cards CELAS2" in K.source.origin.left_out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GRID,1,5\n", "system 5 is defined by no"),
        ("GRID,1,5\nCORD2R,5,5\n", "in terms of itself"),
        ("GRID,1,5\nCORD2R,5\n", "lie on a line"),
        ("GRID,1\nGRID,1,,1.\n", "repeats the number"),
        ("GRID,1,,x\n", "'GRID,1,,x' has text"),
        ("GRID,1\nCROD,1,1,1,2\n", "no GRID 2"),
        ("GRID,1\nCTRIA3,1,1,1\n", "lacks a corner"),
        ("GRID,1\nCROD 1 1 1 1\n", "neither in columns"),
        ("GRID*,1\n*,1.\n=,*1\n", "replicates a GRID card of several lines"),
        ("GRID,1\nSELOC,1\n", "SELOC"),
        ("INCLUDE 'a.bdf'\n", "includes itself"),
        ("INCLUDE 'b.bdf'\n", "b.bdf that it includes is missing"),
        ("GRID,1\n=,*1\n=99999999\n", "replicates more than"),
    ],
)
def test_a_bad_nastran_deck_is_refused(load, text, cause):
    with pytest.raises(sn.FileError, match=cause):
        load(text)


def nodes(points):
    return "*Node\n" + "".join(f"{i}, {x}, {y}, {z}\n" for i, (x, y, z) in enumerate(points.tolist(), 1))


def test_abaqus_node_orders(load):
    points = between(CUBE, "12 23 34 41 56 67 78 85 15 26 37 48 12345678 1234 5678 1265 2376 3487 4158")
    for name, count, kind in ("C3D27R", 27, "hexahedron27"), ("C3D27", 21, "hexahedron20"):
        rows = f"1, {str(list(range(1, 16)))[1:-1]},\n{str(list(range(16, count + 1)))[1:-1]}\n"
        assert_straight(load(f"{nodes(points)}*Element, type={name}\n{rows}", "a.inp"), kind)
    assert_straight(load(f"{nodes(points)}*Element, type=B32\n1, 1, 9, 2, 5\n", "a.inp"), "line3")


@pytest.mark.parametrize(
    ("elements", "dim", "measure"),
    [
        ("C3D4\n1, 1, 2, 4, 5, 7, 8,\n2, 2, 3, 4, 7, 1, 1,", 3, 1 / 3),
        ("GK3D4L\n1, 1, 2, 4, 3", 2, 1),
        ("GKPS4\n1, 1, 2, 3, 4", 2, 1),
        ("CINPE4\n1, 1, 2, 3, 4\n*Element, type=DCOUP3D\n2, 1\n*Element, type=D\n3, 0, 1, 2", 2, 1),
        ("FRAME3D\n1, 1, 5\n*Node\n5, 0, 0, 3", 1, 3),
        ("SPRINGA\n1, 1, 2", 1, 1),
        ("US3\n1, 1, 2, 3", 2, 0.5),
    ],
)
def test_the_rarer_abaqus_elements(load, elements, dim, measure):
    K = load(f"{nodes(CUBE)}*Element, type={elements}\n", "a.inp")
    assert (K.dim, K.measures.sum(), K.n_vertices) == (dim, pytest.approx(measure), 8)


@pytest.mark.parametrize("rows", ["1, 1, 2, 3, 4, 5, 6, 7, 8, 1,\n2, 3, 4, 5, 6", "1, 1, 2, 3\n2, 1, 2, 3, 4, 5"])
def test_abaqus_rows_are_not_cut_into_other_elements(load, rows):
    with pytest.raises(sn.FileError, match="line 11 starts an element of type C3D4"):
        load(f"{nodes(CUBE)}*Element, type=C3D4\n{rows}\n", "a.inp")


def test_abaqus_sets_and_surfaces(load):
    part = f"*Part, name=P\n{nodes(CUBE)}*Element, type=C3D8, elset=Body\n4, 1, 2, 3, 4, 5, 6, 7, 8\n"
    K = load(
        f"{part}*Nset, nset=odd, generate\n1, 99, 2\n*End Part\n*Assembly\n*Instance, name=A, part=P\n*End Instance\n"
        '*Instance, name=B, part=P\n5, 0, 0\n*End Instance\n*Nset, nset="my tip", instance=B\n2,\n*Nset, nset=more\n'
        '"MY TIP", a.odd, B.8\n*Elset, elset=_s, internal, instance=B\n4\n*Surface, name=lid\n_s, S2\nA.4, S4\n'
        "*End Assembly\n",
        "a.inp",
    )
    assert K.groups.keys() == {"A.Body", "B.Body", "A.odd", "B.odd", "my tip", "more", "lid"}
    assert (K.groups["B.Body"].cells.tolist(), K.groups["more"].vertices.tolist()) == (
        [*range(6, 12)],
        [0, 2, 4, 6, 9, 15],
    )
    lid = sn.subcomplex(K, "lid")
    assert K.groups["lid"].vertices.tolist() == [1, 2, 5, 6, 12, 13, 14, 15] and not K.lower
    assert {*map(tuple, np.sort(lid.cells))} < {*map(tuple, sn.boundary(K).simplices(2))}


@pytest.mark.parametrize(
    ("suffix", "include", "geometry", "rest"),
    [
        ("inp", "*INCLUDE, INPUT={}\n", nodes(CUBE * 0.3), "*Element, type=C3D4H\n9, 1, 2, 4, 5\n*Step\n"),
        (
            "bdf",
            "INCLUDE '{}'\n",
            "CORD2C,1,,1.,,,1.,,1.\n,2.\nGRID,1,1,1.,30.,,1,123\nGRID*,2,,.1,.2\n*,.3\n",
            "CROD,9,1,1,2\n",
        ),
    ],
)
def test_a_warped_deck_is_still_the_deck(load, tmp_path, suffix, include, geometry, rest):
    (tmp_path / "nodes.txt").write_text(geometry)
    (tmp_path / "rest.txt").write_text(rest)
    (tmp_path / "out").mkdir()
    K, cage = load(include.format("nodes.txt") + include.format("rest.txt"), f"a.{suffix}"), sn.box([-3] * 3, [3] * 3)
    for target in tmp_path / "out" / f"b.{suffix}", tmp_path / f"a.{suffix}":
        assert sn.warp_file(sn.PLMap(cage, cage.points / 7), tmp_path / f"a.{suffix}", target)["left_out"] == []
        np.testing.assert_allclose(sn.load(target).points, K.points / 7, rtol=0, atol=1e-14)
        assert (
            target.read_text().endswith(include.format("rest.txt")) and target.with_name("rest.txt").read_text() == rest
        )
    assert (tmp_path / "nodes.txt").read_text() == geometry
    assert suffix == "inp" or target.read_text().splitlines()[3].split()[-2:] == ["1", "123"]
