"""The weighted graph of a complex, as a file."""

from pathlib import Path

import networkx as nx
import pandas as pd

from simplexnet._base.checks import Floats
from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike, replacing
from simplexnet.filtering.weighted import WeightedComplex
from simplexnet.io.convert import NAME, to_networkx
from simplexnet.io.tables.writing import table_separator, write_cells

GRAPH_WRITERS = {".graphml": nx.write_graphml_xml, ".gexf": nx.write_gexf, ".gml": nx.write_gml}
EDGE_LISTS = (".csv", ".tsv")
NOT_IN_XML = {*map(chr, range(32)), "\ufffe", "\uffff"} - set("\t\n\r")


def edge_table(K: WeightedComplex, correlations: Floats) -> pd.DataFrame:
    """The source, target, weight and correlation of each of `K.simplices(1)`, by name and heaviest first."""
    source, target = K.point_data[NAME][K.simplices(1)].T
    edges = pd.DataFrame({"source": source, "target": target, "weight": K.weights, "correlation": correlations})
    return edges.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def write_graph(K: WeightedComplex, correlations: Floats, path: PathLike) -> None:
    """Write the named vertices of `K`, and its edges with their weights and correlations, in the suffix's format."""
    suffix, edges = Path(path).suffix.lower(), edge_table(K, correlations)
    if suffix in EDGE_LISTS:
        write_cells(edges, path, table_separator(path))
        return
    if suffix not in GRAPH_WRITERS:
        raise FileError(f"cannot write {path}: a graph's file ends in {', '.join([*GRAPH_WRITERS, *EDGE_LISTS])}")
    graph = to_networkx(K)
    if suffix != ".gml" and (unfit := [name for name in graph if set(name) & NOT_IN_XML]):
        raise FileError(f"cannot write {path}: XML cannot hold the control character in {unfit[0]!r}")
    graph.add_edges_from((a, b, {"correlation": r}) for a, b, _, r in edges.itertuples(index=False))
    with replacing(path) as draft:
        GRAPH_WRITERS[suffix](graph, draft)
