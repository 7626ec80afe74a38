"""Other libraries' ways to locate and interpolate. Each builds its index and returns a function of points."""

import os

import numpy as np


def _in_space(points):
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def vtk_probe(grid, locator_name, field):
    """VTK's probe of a grid, with its "Static" or its "Tree" locator."""
    import pyvista
    import vtk

    vtk.vtkSMPTools.SetBackend("STDThread")
    vtk.vtkSMPTools.Initialize(int(os.environ["VTK_SMP_MAX_THREADS"]))
    source = grid.copy(deep=False)
    source.clear_data()
    source.point_data[field] = grid.point_data[field]
    locator = {"Static": vtk.vtkStaticCellLocator, "Tree": vtk.vtkCellTreeLocator}[locator_name]()
    locator.SetDataSet(source)
    locator.BuildLocator()
    locator.UseExistingSearchStructureOn()

    def evaluate(x):
        cloud, probe = vtk.vtkPolyData(), vtk.vtkProbeFilter()
        cloud.SetPoints(pyvista.vtk_points(_in_space(x)))
        probe.SetCellLocator(locator)
        probe.SetSourceData(source)
        probe.SetInputData(cloud)
        probe.Update()
        return pyvista.convert_array(probe.GetOutput().GetPointData().GetArray(field))

    return evaluate


def _vtk(locator_name):
    def build(K, values):
        import pyvista

        grid = pyvista.UnstructuredGrid({{2: 5, 3: 10}[K.dim]: K.cells}, _in_space(K.points))
        grid.point_data["values"] = values
        return vtk_probe(grid, locator_name, "values")

    return build


def _celltree(K, values):
    from numba_celltree import CellTree2d

    tree = CellTree2d(K.points.copy(), K.cells.copy(), -1)

    def evaluate(x):
        cell, weights = tree.compute_barycentric_weights(x)
        return np.einsum("ni,nim->nm", weights, values.take(tree.faces.take(cell, axis=0), axis=0))

    return evaluate


def _matplotlib(K, values):
    from matplotlib.tri import Triangulation

    mesh = Triangulation(*K.points.T, K.cells)
    finder = mesh.get_trifinder()
    planes = np.stack([mesh.calculate_plane_coefficients(column) for column in values.T], axis=2)

    def evaluate(x):
        plane = planes.take(finder(*x.T), axis=0)
        return plane[:, 0] * x[:, :1] + plane[:, 1] * x[:, 1:] + plane[:, 2]

    return evaluate


def igl_closest(K):
    """libigl's closest points on a surface: (squared distance, cell, point)."""
    import igl

    points, cells, tree = K.points.copy(), K.cells.copy(), igl.AABB()
    tree.init(points, cells)
    return lambda x: tree.squared_distance(points, cells, x)


def igl_surface(K, values):
    import igl

    closest = igl_closest(K)

    def evaluate(x):
        _, cell, point = closest(x)
        corners = K.cells.take(cell, axis=0)
        weights = igl.barycentric_coordinates(point, *(K.points.take(column, axis=0) for column in corners.T))
        return np.einsum("ni,nim->nm", weights, values.take(corners, axis=0))

    return evaluate


def peers_for(K):
    """The peers that can handle this kind of mesh, by name."""
    found = {"VTK static": _vtk("Static")}
    if np.bincount(K.cells.ravel()).max() > 5000:  # On a large fan VTK's tree crashes, and another peer hangs.
        return found
    found["VTK tree"] = _vtk("Tree")
    if K.ambient_dim == 2:
        found["numba_celltree"] = _celltree
        if len(K.cells) < 100_000:  # Beyond this it is the slowest peer, and its index takes minutes.
            found["matplotlib"] = _matplotlib
    elif K.dim == 2:
        found["libigl"] = igl_surface
    return found
