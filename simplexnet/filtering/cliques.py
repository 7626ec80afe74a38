"""The clique tree of a chordal complex."""

import heapq
from collections import Counter
from typing import NamedTuple

from simplexnet._base.errors import InputError
from simplexnet.topology.complex import Complex


class CliqueTree(NamedTuple):
    """The maximal cliques of a chordal graph, linked so that those around any vertex are connected.

    Attributes
    ----------
    cliques
        The maximal cliques, each as ascending vertices.
    parents
        For each clique, the earlier one that it hangs from, or -1 for the first of a component.
    separators
        The distinct sets that a clique shares with its parent, each as ascending vertices.
    multiplicities
        For each separator, the number of links that it stands for.
    """

    cliques: list[tuple[int, ...]]
    parents: list[int]
    separators: list[tuple[int, ...]]
    multiplicities: list[int]


def clique_tree(K: Complex) -> CliqueTree:
    """The clique tree of the graph of `K`'s edges, which must be chordal, as a TMFG's is.

    It is found by maximum cardinality search: visit next the vertex with the most visited neighbours.
    """
    neighbours: dict[int, set[int]] = {vertex: set() for vertex in K.simplices(0).ravel().tolist()}
    for a, b in K.simplices(1).tolist():
        neighbours[a].add(b)
        neighbours[b].add(a)
    earlier: dict[int, list[int]] = {vertex: [] for vertex in neighbours}  # its visited neighbours, in order
    home: dict[int, int] = {}  # the clique that a visited vertex first joined
    cliques: list[list[int]] = []
    parents: list[int] = []
    separators: Counter[tuple[int, ...]] = Counter()
    queue = [(0, vertex) for vertex in neighbours]
    while queue:
        if (vertex := heapq.heappop(queue)[1]) in home:
            continue
        seen = earlier[vertex]
        for other in seen[:-1]:
            if other not in neighbours[seen[-1]]:
                raise InputError(
                    f"only a chordal complex has a clique tree, and in this one vertices {other} and "
                    f"{seen[-1]} lie on a cycle with no chord"
                )
        if cliques and len(seen) == len(cliques[-1]):
            cliques[-1].append(vertex)
        else:
            cliques.append([*seen, vertex])
            parents.append(home[seen[-1]] if seen else -1)
            separators.update([tuple(sorted(seen))] if seen else [])
        home[vertex] = len(cliques) - 1
        for other in neighbours[vertex]:
            if other not in home:
                earlier[other].append(vertex)
                heapq.heappush(queue, (-len(earlier[other]), other))
    return CliqueTree([tuple(sorted(c)) for c in cliques], parents, list(separators), list(separators.values()))
