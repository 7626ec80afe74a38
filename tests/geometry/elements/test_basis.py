"""The shape functions, against VTK's."""

import numpy as np
import pytest

from simplexnet.geometry.elements.basis import basis, simplex_kind

CELLS = {
    "line": "Line", "line3": "QuadraticEdge", "line4": "LagrangeCurve", "line4_bezier": "BezierCurve",
    "triangle": "Triangle", "triangle6": "QuadraticTriangle", "triangle7": "BiQuadraticTriangle",
    "triangle10": "LagrangeTriangle", "triangle15": "LagrangeTriangle", "triangle10_bezier": "BezierTriangle",
    "quad": "Quad", "quad6": "QuadraticLinearQuad", "quad8": "QuadraticQuad", "quad9": "BiQuadraticQuad",
    "quad16": "LagrangeQuadrilateral", "quad9_bezier": "BezierQuadrilateral",
    "tetra": "Tetra", "tetra10": "QuadraticTetra", "tetra15": "LagrangeTetra", "tetra20": "LagrangeTetra",
    "tetra35": "LagrangeTetra", "tetra20_bezier": "BezierTetra",
    "pyramid": "Pyramid", "pyramid13": "QuadraticPyramid",
    "wedge": "Wedge", "wedge12": "QuadraticLinearWedge", "wedge15": "QuadraticWedge",
    "wedge18": "BiQuadraticQuadraticWedge", "wedge21": "LagrangeWedge", "wedge40": "LagrangeWedge",
    "hexahedron": "Hexahedron", "hexahedron20": "QuadraticHexahedron", "hexahedron24": "BiQuadraticQuadraticHexahedron",
    "hexahedron27": "TriQuadraticHexahedron", "hexahedron64": "LagrangeHexahedron",
    "hexahedron125": "LagrangeHexahedron", "hexahedron27_bezier": "BezierHexahedron",
}  # fmt: skip


def vtk_weights(kind, places):
    """(N, n) VTK's shape functions at its own reference coordinates."""
    vtk = pytest.importorskip("vtk")
    cell, count = getattr(vtk, f"vtk{CELLS[kind]}")(), len(basis(kind).nodes)
    cell.GetPointIds().SetNumberOfIds(count)
    cell.GetPoints().SetNumberOfPoints(count)
    if hasattr(cell, "SetUniformOrderFromNumPoints"):
        cell.SetUniformOrderFromNumPoints(count)
    cell.Initialize()
    rows = [[0.0] * count for _ in places]
    for place, row in zip(places, rows, strict=True):
        cell.InterpolateFunctions([*place, 0, 0][:3], row)
    return np.array(rows)


@pytest.mark.parametrize("kind", CELLS)
def test_the_shape_functions_are_vtk_s(kind):
    own = basis(kind)
    u = own.from_cube(np.random.default_rng(0).random((20, own.nodes.shape[1])))
    np.testing.assert_allclose(own.values(u), vtk_weights(kind, u + own.centre), atol=1e-12, rtol=0)


@pytest.mark.parametrize("kind", ["pyramid14", "quad12_incomplete", "hexahedron32_incomplete", simplex_kind(5, 3)])
def test_kinds_that_vtk_lacks_interpolate_their_nodes(kind):
    own = basis(kind)
    np.testing.assert_allclose(own.values(own.nodes), np.eye(len(own.nodes)), atol=1e-12, rtol=0)
    u = own.from_cube(np.random.default_rng(0).random((20, own.nodes.shape[1])))
    np.testing.assert_allclose(own.values(u).sum(axis=1), 1, atol=1e-12, rtol=0)


@pytest.mark.parametrize(("kind", "expected"), [("tetra", 1 / 210), ("wedge", 1 / 30), ("hexahedron", 1 / 5)])
def test_quadrature_is_exact(kind, expected):
    u, weights = (own := basis(kind)).quadrature(4)
    np.testing.assert_allclose(weights @ (u + own.centre)[:, 1] ** 4, expected, rtol=1e-14)
    assert (u @ own.walls[:, :-1].T + own.walls[:, -1]).min() > 0
