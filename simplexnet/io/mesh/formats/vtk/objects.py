"""PyVista's data sets in memory, to and from meshes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from simplexnet._base.checks import Array, optional_module
from simplexnet._base.errors import InputError
from simplexnet.geometry.elements.table import WEIGHTS
from simplexnet.io.mesh.fields import as_columns
from simplexnet.io.mesh.formats.vtk import cells as vtk_cells
from simplexnet.io.mesh.pieces import named, welded
from simplexnet.io.mesh.raw import Fields, Placed, RawMesh

EXTRA = "results"
# The field data and the blocks that VTK's readers add of their own.
_BOOKKEEPING = ("ElementBlockIds", "Base/Zone", "ispatch", "issurface", "Internal", "Patches")


def from_data(data: Any) -> RawMesh:
    """A data set, or a tree of them welded into one, in which named blocks are groups."""
    pieces = []
    for leaf, names in leaves(data):
        pieces.append(from_data_set(leaf))
        for name in names:
            pieces[-1] = named(pieces[-1], name)
    return welded(pieces, partition=data.IsA("vtkPartitionedDataSet"))


def leaves(data: Any, names: tuple[str, ...] = ()) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """Each data set in a tree that has points, and the names of the blocks that it is in."""
    if not hasattr(data, "IsA"):
        raise InputError(f"this takes a PyVista data set, not a {type(data).__name__}")
    if data.IsA("vtkDataSet"):
        yield from [(optional_module("pyvista", EXTRA).wrap(data), names)] * (data.GetNumberOfPoints() > 0)
        return
    is_tree = data.IsA("vtkMultiBlockDataSet")
    if not is_tree and not data.IsA("vtkPartitionedDataSet") and not data.IsA("vtkPartitionedDataSetCollection"):
        raise InputError(f"a {data.GetClassName()} is not supported")
    part = "Block" if is_tree else "Partition" if data.IsA("vtkPartitionedDataSet") else "PartitionedDataSet"
    for i in range(getattr(data, f"GetNumberOf{part}s")()):
        if (child := getattr(data, f"Get{part}")(i)) is not None:
            name = data.GetMetaData(i).Get(data.NAME()) if data.HasMetaData(i) else ""
            is_named = name and name not in _BOOKKEEPING and not name.startswith("Block-")  # as PyVista calls any
            yield from leaves(child, (*names, name) if is_named else names)


def from_data_set(data: Any, points: Array | None = None) -> RawMesh:
    """One data set with copies of its arrays, or on `points` that were already taken from it, with no point data."""
    if points is None and not data.IsA("vtkPointSet") and data.n_points > vtk_cells.MAX_GRID_POINTS:
        raise InputError(f"its grid has {data.n_points:,} points, over the limit of {vtk_cells.MAX_GRID_POINTS:,}")
    left_out = [f"the field data {name!r}" for name in data.field_data if name not in _BOOKKEEPING]
    point_data = fields_of(data.GetPointData(), left_out) if points is None else {}
    cell_data = fields_of(data.GetCellData(), left_out)
    if weights := data.GetPointData().GetRationalWeights():
        point_data[WEIGHTS] = point_data.pop(weights.GetName(), _numbers(weights))
    if degrees := data.GetCellData().GetHigherOrderDegrees():
        cell_data[vtk_cells.DEGREES] = cell_data.pop(degrees.GetName(), _numbers(degrees))
    elements = _elements(data, cell_data.get(vtk_cells.DEGREES), bool(weights))
    points = np.array(data.points, np.float64) if points is None else points
    return vtk_cells.data_set(points, elements, point_data, cell_data, left_out)


def to_grid(mesh: RawMesh) -> Any:
    """An UnstructuredGrid with arrays of its own."""
    pyvista, cells = optional_module("pyvista", EXTRA), vtk_cells.as_cells(mesh)
    counted = np.insert(cells.connectivity, cells.offsets[:-1], np.diff(cells.offsets))
    grid = pyvista.UnstructuredGrid(counted, cells.types, mesh.points.copy())
    for ours, theirs in (mesh.point_data, grid.point_data), (cells.data, grid.cell_data):
        for name, field in ours.items():
            theirs.set_array(np.array(field if field.ndim < 3 else as_columns(field)), name)
    if cells.rational:
        grid.GetPointData().SetRationalWeights(grid.GetPointData().GetArray(WEIGHTS))
    if vtk_cells.DEGREES in cells.data:
        grid.GetCellData().SetHigherOrderDegrees(grid.GetCellData().GetArray(vtk_cells.DEGREES))
    return grid


def _numbers(array: Any) -> Array:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    return np.array(vtk_to_numpy(array))


def fields_of(attributes: Any, left_out: list[str]) -> Fields:
    """Copies of the arrays of numbers among point or cell data. The others are added to `left_out`."""
    fields = {}
    for i in range(attributes.GetNumberOfArrays()):
        array = attributes.GetAbstractArray(i)
        if array.IsA("vtkDataArray") and not array.IsA("vtkBitArray"):
            fields[array.GetName() or f"array{i}"] = _numbers(array)
        else:
            left_out.append(f"the text or bit field {array.GetName()!r}")
    return fields


def _list(cells: Any) -> tuple[Array, Array]:
    """The vertices of a vtkCellArray, and each cell's number of them."""
    return _numbers(cells.GetConnectivityArray()), np.diff(_numbers(cells.GetOffsetsArray())).astype(np.int64)


def _elements(data: Any, degrees: Array | None, rational: bool) -> list[Placed]:
    if not data.n_cells:
        return []
    if data.IsA("vtkPolyData"):
        codes = vtk_cells.POLY_VERTEX, vtk_cells.POLY_LINE, vtk_cells.POLYGON, vtk_cells.STRIP
        lists = data.GetVerts(), data.GetLines(), data.GetPolys(), data.GetStrips()
        return vtk_cells.polydata([(code, *_list(own), None) for code, own in zip(codes, lists, strict=True)])
    if any(map(data.IsA, ("vtkImageData", "vtkRectilinearGrid", "vtkStructuredGrid"))):
        return vtk_cells.grid_cells(np.array(data.dimensions), data.n_points)
    if data.IsA("vtkExplicitStructuredGrid"):
        return vtk_cells.cells(*_list(data.GetCells()), np.full(data.n_cells, vtk_cells.cell_type("hexahedron")))
    types, faces = np.asarray(data.celltypes), None
    if vtk_cells.POLYHEDRON in types:
        nodes, sizes = _list(data.GetPolyhedronFaces())
        faces = vtk_cells.Faces.of_lists(nodes, np.cumsum(sizes), *_list(data.GetPolyhedronFaceLocations()))
    return vtk_cells.cells(*_list(data.GetCells()), types, faces=faces, degrees=degrees, rational=rational)
