"""The table of elements beside VTK's and Gmsh's own."""

import numpy as np
import pytest

import simplexnet as sn
from simplexnet.geometry.elements.orders import mirrored_order, node_order, stored_order
from simplexnet.geometry.elements.table import CORNERS, element, kind_of

FIXED = {3: "line", 5: "triangle", 9: "quad", 10: "tetra", 12: "hexahedron", 13: "wedge", 14: "pyramid", 21: "line3"}
FIXED |= {22: "triangle6", 23: "quad8", 24: "tetra10", 25: "hexahedron20", 26: "wedge15", 27: "pyramid13"}
FIXED |= {28: "quad9", 29: "hexahedron27", 30: "quad6", 31: "wedge12", 32: "wedge18", 33: "hexahedron24"}
FIXED |= {34: "triangle7", 37: "pyramid19"}
LAGRANGE = {
    "Curve": "line3 line4 line7",
    "Triangle": "triangle6 triangle7 triangle10 triangle15 triangle28 triangle36",
    "Quadrilateral": "quad9 quad16 quad25 quad12_3x2 quad8_1x3",
    "Tetra": "tetra10 tetra15 tetra20 tetra35 tetra56 tetra84 tetra165",
    "Hexahedron": "hexahedron27 hexahedron64 hexahedron125 hexahedron24_1x2x3",
    "Wedge": "wedge18 wedge21 wedge40 wedge75 wedge126 wedge30_3x3x2",
}


def assert_same_nodes(cell, kind):
    own = element(kind)
    theirs = np.reshape(cell.GetParametricCoords(), (-1, 3))[: len(own.nodes)]
    np.testing.assert_allclose(own.nodes, theirs[:, : own.shape.dim], rtol=0, atol=1e-6)
    return theirs


@pytest.mark.parametrize(("code", "kind"), FIXED.items())
def test_vtks_fixed_cells(code, kind):
    cell = pytest.importorskip("vtkmodules.vtkCommonDataModel").vtkGenericCell()
    cell.SetCellType(code)
    assert cell.GetNumberOfPoints() == len(element(kind).nodes)
    assert_same_nodes(cell.GetRepresentativeCell(), kind)


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name in LAGRANGE for kind in LAGRANGE[name].split()])
def test_vtks_lagrange_cells(name, kind):
    cell = getattr(pytest.importorskip("vtkmodules.vtkCommonDataModel"), f"vtkLagrange{name}")()
    own = element(kind)
    count = len(own.nodes)
    cell.GetPointIds().SetNumberOfIds(count)
    cell.GetPoints().SetNumberOfPoints(count)
    if hasattr(cell, "SetOrder"):
        cell.SetOrder(*own.degrees, *[count] * (name == "Wedge"))
    cell.Initialize()
    values = np.zeros((count, count))
    for node, row in zip(assert_same_nodes(cell, kind), values, strict=True):
        cell.InterpolateFunctions(node, row)
    np.testing.assert_allclose(values, np.eye(count), rtol=0, atol=1e-9)


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize(
    ("code", "shape"), list(enumerate(["line", "triangle", "quad", "tetra", "hexahedron", "wedge", "pyramid"], 1))
)
def test_gmshs_order(gmsh, code, shape, complete):
    corners = np.pad(CORNERS[shape], ((0, 0), (0, 3 - (dim := len(CORNERS[shape][0])))))
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", not complete)
    for order in range(2, 3 if shape == "pyramid" else 7):
        gmsh.clear()
        gmsh.model.addDiscreteEntity(dim, 1)
        gmsh.model.mesh.addNodes(dim, 1, tags := range(1, len(corners) + 1), corners.ravel())
        gmsh.model.mesh.addElementsByType(1, code, [1], tags)
        gmsh.model.mesh.setOrder(order)
        stored = np.array([gmsh.model.mesh.getNode(tag)[0] for tag in gmsh.model.mesh.getElements(dim)[2][0]])
        kind = kind_of(shape, len(stored), "" if complete or order == 2 or dim == 1 else "incomplete")
        np.testing.assert_allclose(
            stored[node_order("Gmsh", kind)], element(kind).straight @ corners, rtol=0, atol=1e-9
        )
        np.testing.assert_array_equal(stored[node_order("Gmsh", kind)][stored_order("Gmsh", kind)], stored)


@pytest.mark.parametrize("kind", ["tetra10", "pyramid13", "wedge18", "hexahedron27", "wedge40"])
def test_a_mirrored_element_is_the_same_solid(kind):
    own = element(kind)
    nodes = (own.straight @ CORNERS[own.shape.name])[mirrored_order(kind)]
    corners = nodes[: own.shape.corners]
    np.testing.assert_allclose(own.straight @ corners, nodes, rtol=0, atol=1e-12)
    assert np.cross(corners[1] - corners[0], corners[2] - corners[0]) @ (corners[-1] - corners[0]) < 0


@pytest.mark.parametrize("kind", ["polygon", "tetra11", "quad12_3x3", "pyramid30", "cube", "line99"])
def test_what_is_no_element_is_refused(kind):
    with pytest.raises(sn.InputError):
        element(kind)
