"""Complexes to and from gudhi, trimesh, meshio, PyVista and networkx."""

from __future__ import annotations

import itertools
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Array, one_of, whole, within_limit
from simplexnet._base.errors import InputError
from simplexnet.filtering.weighted import WeightedComplex, edge_values
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.connectivity import in_sequence
from simplexnet.io.mesh.disassemble import as_elements, as_simplices
from simplexnet.io.mesh.fields import COLOR, color_of
from simplexnet.io.mesh.formats.registry import FORMATS
from simplexnet.io.mesh.raw import raw_mesh
from simplexnet.io.mesh.writing import suited
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import check_face_counts
from simplexnet.topology.filtered import FilteredComplex
from simplexnet.topology.hasse import hasse_diagram
from simplexnet.topology.homology import simplex_tree
from simplexnet.topology.source import Block
from simplexnet.topology.subcomplexes import maximal_simplices, part

if TYPE_CHECKING:
    import gudhi
    import meshio
    import networkx as nx
    import pyvista
    import trimesh

FILTRATION, NAME, POSITION, WEIGHT = "filtration", "name", "pos", "weight"


def from_gudhi(tree: gudhi.SimplexTree, points: ArrayLike | None = None) -> FilteredComplex:
    """The complex of a SimplexTree, with its filtration values.

    Parameters
    ----------
    tree
        Its vertices keep their numbers.
    points
        (n, D) coordinates for them.

    Returns
    -------
    FilteredComplex
        `filtration[i]` has the value of each of `simplices(i)`. Those of the vertices and cells are also the
        point and cell data "filtration".
    """
    listed = sorted(tree.get_simplices(), key=lambda item: (len(item[0]), item[0]))
    if not listed:
        raise InputError("the simplex tree is empty")
    levels = [tuple(zip(*level, strict=True)) for _, level in itertools.groupby(listed, lambda item: len(item[0]))]
    filtration = tuple(np.array(values, np.float64) for _, values in levels)
    K = _without_faces(Complex([simplex for simplex, _ in listed], points))
    at_vertices = np.full(K.n_vertices, np.nan)
    at_vertices[np.ravel(levels[0][0])] = filtration[0]
    K = K.with_data({FILTRATION: at_vertices}, {FILTRATION: filtration[-1]})
    return FilteredComplex.of(K, filtration)


def to_gudhi(K: Complex) -> gudhi.SimplexTree:
    """A SimplexTree with every simplex of `K`, at the values that `from_gudhi` kept, or else at zero."""
    if not isinstance(K, FilteredComplex):
        return simplex_tree(K.blocks)
    tree = simplex_tree([])
    for dim, values in enumerate(K.filtration):
        tree.insert_batch(K.simplices(dim).T, values.copy())
    return tree


def from_trimesh(mesh: trimesh.Trimesh | trimesh.PointCloud, dim: int | None = None) -> Complex:
    """The complex of a Trimesh or PointCloud, with its vertices as they are, its attributes and its colours.

    `dim` is as for `load`.
    """
    if not hasattr(mesh, "vertices") or hasattr(mesh, "entities"):
        raise InputError(f"this takes a Trimesh or PointCloud, not a {type(mesh).__name__}; a Scene has to_mesh()")
    blocks = [Block("triangle", np.array(mesh.faces))] if hasattr(mesh, "faces") else []
    fields = []
    for where, rows in ("vertex", len(mesh.vertices)), ("face", len(getattr(mesh, "faces", ()))):
        attributes = {name: np.array(f) for name, f in getattr(mesh, f"{where}_attributes", {}).items()}
        if mesh.visual is not None and mesh.visual.kind == where:
            attributes[COLOR] = np.array(getattr(mesh.visual, f"{where}_colors"))
        fields.append({name: f for name, f in attributes.items() if f.shape[:1] == (rows,)})
    return assemble(
        raw_mesh(np.array(mesh.vertices), in_sequence(blocks), fields[0], fields[1])._replace(polygons=True), dim
    )


def to_trimesh(K: Complex) -> trimesh.Trimesh | trimesh.PointCloud:
    """A Trimesh with the same vertices, triangles and fields, or for dimension 0 a PointCloud."""
    import trimesh

    if K.dim not in (0, 2) or K.lower:
        raise InputError("trimesh holds triangles or points alone; for a volume, convert its boundary")
    points, color = as_simplices(K).points.copy(), color_of(K.point_data)
    if K.dim == 0:
        return trimesh.PointCloud(points, colors=color)
    return trimesh.Trimesh(
        points,
        K.cells.copy(),
        vertex_colors=color,
        face_colors=color_of(K.cell_data) if color is None else None,
        vertex_attributes={name: field.copy() for name, field in K.point_data.items()},
        face_attributes={name: field.copy() for name, field in K.cell_data.items()},
        process=False,
    )


def from_meshio(mesh: meshio.Mesh, dim: int | None = None) -> Complex:
    """The complex of a meshio mesh, split as `load` splits a file. `dim` is as for `load`."""
    from simplexnet.io.mesh.formats.library import raw_from_meshio

    return assemble(raw_from_meshio(mesh), dim)


def to_meshio(K: Complex) -> meshio.Mesh:
    """A meshio mesh with three coordinates, and with the point and cell data."""
    from simplexnet.io.mesh.formats.library import raw_to_meshio

    return raw_to_meshio(as_simplices(K))


def from_pyvista(data: pyvista.DataObject, dim: int | None = None) -> Complex:
    """The complex of a PyVista or VTK data set, split as `load` splits a file. `dim` is as for `load`.

    The blocks of a MultiBlock are welded where they meet, and those with names become groups.
    """
    from simplexnet.io.mesh.formats.vtk.objects import from_data

    return assemble(from_data(data), dim)


def to_pyvista(K: Complex) -> pyvista.UnstructuredGrid:
    """An UnstructuredGrid with the complex's own elements, or else its simplices, and its point and cell data."""
    from simplexnet.io.mesh.formats.vtk import vtu
    from simplexnet.io.mesh.formats.vtk.objects import to_grid

    mesh, losses = as_elements(K, vtu.holds, boundaries=False)
    if losses.refused:
        raise InputError(f"PyVista cannot hold {', '.join(losses.refused)}")
    return to_grid(suited(mesh, FORMATS[".vtu"]))


def from_networkx(graph: nx.Graph, max_dim: int | None = None, max_simplices: int = 10_000_000) -> Complex:
    """The clique complex of a graph, in which each set of mutual neighbours is a simplex.

    Parameters
    ----------
    graph
        Nodes 0 to n - 1 keep their numbers. Any others are numbered in order, and named in the point data
        "name". An attribute that every node has becomes point data, and "pos" becomes the points.
        Directions and loops are ignored. If each edge has one "weight", the result has them as `weights`.
    max_dim
        Leave out simplices above this dimension; 1 gives the graph itself.
    max_simplices
        Refuse a graph with more cliques than this.
    """
    import networkx as nx

    if not len(graph):
        raise InputError("the graph is empty")
    numbered = set(graph) == set(range(len(graph)))
    nodes = list(range(len(graph)) if numbered else graph)
    simple = nx.relabel_nodes(nx.Graph(graph.edges()), {node: i for i, node in enumerate(nodes)})
    simple.add_nodes_from(range(len(nodes)))
    if max_dim is None:
        cliques = nx.find_cliques(simple)
    else:
        most = whole(max_dim, "max_dim") + 1
        cliques = itertools.takewhile(lambda clique: len(clique) <= most, nx.enumerate_all_cliques(simple))
    simplices = sorted(map(sorted, itertools.islice(cliques, max_simplices + 1)))
    within_limit(len(simplices), max_simplices, "simplices or more", "max_simplices")
    data = _node_fields([graph.nodes[node] for node in nodes])
    if not numbered:
        data[NAME] = np.array([str(node) for node in nodes])
    fits = POSITION in data and data[POSITION].ndim == 2 and data[POSITION].shape[1] >= max(map(len, simplices)) - 1
    K = _without_faces(Complex(simplices, data.pop(POSITION) if fits else None, data))
    if graph.is_directed() or graph.is_multigraph():
        return K
    weights = [graph[nodes[a]][nodes[b]].get(WEIGHT) for a, b in K.simplices(1).tolist()]
    return WeightedComplex.of(K, weights) if weights and all(isinstance(w, numbers.Real) for w in weights) else K


def _without_faces(K: Complex) -> Complex:
    """The same complex, given by its maximal simplices alone."""
    return part(K, maximal_simplices(K))


def _node_fields(attributes: list[dict[Any, Any]]) -> dict[str, Array]:
    """The attributes that every node has, in one shape."""
    columns: dict[Any, list[Any]] = {name: [own.get(name) for own in attributes] for name in attributes[0]}
    fields = {str(name): np.array(column) for name, column in columns.items() if len(set(map(np.shape, column))) == 1}
    return {name: field for name, field in fields.items() if field.dtype != object}


def to_networkx(K: Complex, kind: str = "skeleton", *, weights: Any = None) -> nx.Graph:
    """A complex as a graph.

    Parameters
    ----------
    kind
        "skeleton" gives the Graph of vertices and edges. Its nodes have the point data as attributes, and
        the coordinates as "pos". They are vertex numbers, or the point data "name" if its values are distinct.
        "hasse" gives the DiGraph of the Hasse diagram. Its nodes are tuples of vertices, with the attribute
        "dim", and each points to the simplices of which it is a facet.
    weights
        An (n, n) array, data frame or sparse matrix from which the skeleton's edges take their "weight", such as
        the correlations with their signs. By default they have the weights that `tmfg` or `mfcf` was given.
    """
    import networkx as nx

    if kind == "hasse" and weights is not None:
        raise InputError("weights belong to the edges of the skeleton, not to the Hasse diagram")
    labels = K.point_data[NAME].tolist() if NAME in K.point_data and K.point_data[NAME].ndim == 1 else []
    if not (named := len(set(labels)) == K.n_vertices):
        labels = list(range(K.n_vertices))
    levels = range(K.dim + 1 if one_of(kind, ("skeleton", "hasse"), "kind") == "hasse" else min(K.dim, 1) + 1)
    check_face_counts(K.blocks, levels)
    simplices = [[tuple(labels[v] for v in row) for row in K.simplices(dim).tolist()] for dim in levels]
    if kind == "hasse":
        diagram = nx.DiGraph()
        for dim, level in enumerate(simplices):
            diagram.add_nodes_from(level, dim=dim)
        for below, level, facets in zip(simplices, simplices[1:], hasse_diagram(K), strict=False):
            diagram.add_edges_from((below[i], s) for s, row in zip(level, facets.tolist(), strict=True) for i in row)
        return diagram
    fields = K.point_data | ({} if K.is_abstract else {POSITION: K.points})
    columns = {name: field.tolist() for name, field in fields.items() if not (named and name == NAME)}
    graph = nx.Graph()
    graph.add_nodes_from((labels[v], {name: c[v] for name, c in columns.items()}) for v in K.simplices(0)[:, 0])
    edges = simplices[1] if K.dim else []
    values = getattr(K, "weights", None) if weights is None else edge_values(weights, K)
    if values is None:
        graph.add_edges_from(edges)
    else:
        graph.add_weighted_edges_from((*edge, weight) for edge, weight in zip(edges, values.tolist(), strict=True))
    return graph
