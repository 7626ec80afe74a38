"""A simplicial map: vertices go to vertices, and every simplex to a simplex."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.checks import Floats, Ints, frozen, real_array
from simplexnet._base.errors import InputError
from simplexnet.maps.base import EXACT, Chain, ErrorBound, Map, revised
from simplexnet.maps.plmap import PLMap
from simplexnet.topology.complex import Complex
from simplexnet.topology.faces import enumerate_faces, permutation_signs

if TYPE_CHECKING:
    from scipy import sparse


class SimplicialMap(PLMap):
    """The piecewise-linear map that sends each vertex of `domain` to a vertex of `codomain`.

    Either complex may be abstract. The map then has no values at points, and everything else works.

    Parameters
    ----------
    domain, codomain
        Two complexes, of any dimensions.
    vertex_map
        (n,) the vertex of `codomain` that each vertex of `domain` goes to, or a dict of the same. A dict
        may leave out vertices that no simplex uses.
    outside, tolerance, error, notes
        As for `PLMap`.

    Raises
    ------
    InputError
        If the vertices of a simplex go to vertices that span no simplex. The message names it.
    """

    codomain: Complex
    vertex_map: Ints
    is_abstract: bool

    def __init__(
        self,
        domain: Complex,
        codomain: Complex,
        vertex_map: ArrayLike | Mapping[int, int],
        outside: str = "raise",
        *,
        tolerance: float | None = None,
        error: ErrorBound = EXACT,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        for name, K in (("domain", domain), ("codomain", codomain)):
            if not isinstance(K, Complex):
                raise InputError(f"{name} must be a Complex, not {type(K).__name__}")
        self.codomain, self.vertex_map = codomain, frozen(_vertex_indices(vertex_map, domain, codomain))
        _check_simplicial(domain, codomain, self.vertex_map)
        self.is_abstract = domain.is_abstract or codomain.is_abstract
        if self.is_abstract:
            Map.__init__(self, (0, 0), outside, error, notes)
            self.domain = domain
        else:
            values = codomain.points[self.vertex_map]
            super().__init__(domain, values, outside, tolerance=tolerance, error=error, notes=notes)

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        """(n, m) where each vertex goes."""
        return frozen(self.codomain.points[self.vertex_map])

    @cached_property
    def index(self) -> Any:  # type: ignore[override]
        """The index of the domain. Only an abstract map gets here: `PLMap` sets it for the others."""
        raise InputError("this needs a map between complexes with points, and this one is abstract")

    def to_state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        own = {name: getattr(self, name) for name in ("domain", "codomain", "vertex_map")}
        return own | Map.to_state(self) | {"tolerance": None if self.is_abstract else self.index.given_tolerance}

    def replace(self, **changes: Any) -> Any:
        """The same map with some constructor arguments changed. With other `values` it is a plain `PLMap`."""
        if "values" in changes:
            return PLMap(**revised(PLMap.to_state(self), changes))
        return super().replace(**changes)

    def _shifted(self, before: Floats, after: Floats) -> dict[str, Any]:
        K, L = self.domain, self.codomain
        return {"domain": K.with_points(K.points - before), "codomain": L.with_points(L.points - after)}

    def __repr__(self) -> str:
        value, kind = self.error
        return f"SimplicialMap({self.domain} -> {self.codomain}, error {value:.3g} {kind})"

    def describe(self) -> dict[str, Any]:
        """The facts that `simplexnet info` shows and exported files carry."""
        K, L = self.domain, self.codomain
        facts = {"cells": len(K.cells), "cell_dimension": K.dim} if self.is_abstract else super().describe()
        return facts | {"codomain_cells": len(L.cells), "codomain_dimension": L.dim}

    def then(self, other: Map) -> Any:
        """The map that applies this one and then `other`, also written `other @ self`.

        It is a `SimplicialMap` if `other` is one on this map's codomain, and a `Chain` otherwise.
        """
        if not isinstance(other, SimplicialMap):
            return Chain([self, other])
        abstract = self.is_abstract or other.is_abstract
        if not _same_complex(self.codomain, other.domain):
            if abstract:
                raise InputError(f"one map ends in {self.codomain}, and the next starts in another complex")
            return Chain([self, other])
        error = EXACT if abstract else Chain([self, other]).error
        vertex_map = other.vertex_map[self.vertex_map]
        return self.replace(codomain=other.codomain, vertex_map=vertex_map, error=error)

    def inverse(self) -> PLMap:
        """The exact inverse: a `SimplicialMap` if this is an isomorphism, else a `PLMap` on the image."""
        K, L = self.domain, self.codomain
        used = K.simplices(0)[:, 0]
        if K.f_vector == L.f_vector and len(np.unique(self.vertex_map[used])) == len(used):
            backward = np.zeros(L.n_vertices, np.int64)
            backward[self.vertex_map[used]] = used
            return SimplicialMap(L, K, backward, self.outside)
        if self.is_abstract:
            raise InputError("the map has no inverse: it is not one-to-one and onto")
        return super().inverse()

    def chain_map(self, dim: int) -> sparse.csr_array:
        """The sparse matrix from chains on `domain.simplices(dim)` to chains on `codomain.simplices(dim)`.

        A simplex goes to its image, with the sign -1 if its orientation is reversed, or to zero if it
        collapses. These matrices commute with the two complexes' `boundary_matrix`.
        """
        from scipy import sparse

        images = self.vertex_map[self.domain.simplices(dim)]
        kept = np.flatnonzero(np.diff(np.sort(images)).all(axis=1))
        places = _rows_of(self.codomain, images[kept]), kept
        shape = len(self.codomain.simplices(dim)), len(images)
        return sparse.csr_array((permutation_signs(images[kept]), places), shape=shape)

    def homology_map(self, dim: int, field: int | None = None) -> Ints:
        """The induced map on homology in one dimension.

        Parameters
        ----------
        dim
            The dimension of the cycles.
        field
            A prime to count modulo. By default the coefficients are integers, and torsion is left out.

        Returns
        -------
        (codomain's rank, domain's rank) array
            The matrix in the bases that `homology_basis` gives for the two complexes.
        """
        from simplexnet.topology.cycles import homology_basis

        cycles = homology_basis(self.domain, dim, field).cycles
        cocycles = homology_basis(self.codomain, dim, field).cocycles
        matrix = cocycles @ (self.chain_map(dim) @ cycles)
        return matrix if field is None else matrix % field

    def degree(self) -> int:
        """How many times the domain covers the codomain, counting reversed cells as negative.

        Both must be orientable and of one dimension, and any boundary must go to the boundary. They are
        turned as by `orient`: closed curves in the plane and surfaces in space face outward, whatever the
        order of their cells' corners.
        """
        from simplexnet.topology.cycles import fundamental_chain

        K, L = self.domain, self.codomain
        if K.dim != L.dim or not len(L.cells):
            raise InputError(f"a degree needs cells of one dimension on both sides, not {K} and {L}")
        try:
            counts = self.chain_map(K.dim) @ fundamental_chain(K) * fundamental_chain(L)
        except InputError as error:
            raise InputError(f"the map has no degree: {error}; see homology_map({K.dim}, field=2)") from error
        if (least := counts.min()) != (most := counts.max()):
            one, other = L.simplices(L.dim)[[counts.argmin(), counts.argmax()]].tolist()
            raise InputError(
                f"the map has no degree: it covers {one} {least} times and {other} {most} times. "
                "A degree needs a connected codomain, and a map that sends boundary to boundary"
            )
        return int(most)


def holders(L: Complex, images: Ints) -> Ints:
    """For each row of vertices, a simplex of `L` that has them all, counted through `L.blocks`; or -1."""
    images = np.sort(images)
    distinct = np.diff(images, prepend=-1) > 0
    sizes, found = distinct.sum(axis=1), np.empty(len(images), np.int64)
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        faces, chosen = L.faces(size - 1), sizes == size
        owners, start = np.full(len(faces.simplices) + 1, -1), 0
        for of_block in faces.of_blocks:
            owners[of_block] = start + np.arange(len(of_block))[:, None]
            start += len(of_block)
        found[chosen] = owners[_rows_of(L, images[distinct & chosen[:, None]].reshape(-1, size))]
    return found


def _check_simplicial(K: Complex, L: Complex, vertex_map: Ints) -> None:
    for block in K.blocks:
        if (broken := holders(L, vertex_map[block]) < 0).any():
            row, others = broken.argmax(), broken.sum() - 1
            name = f"cell {row}" if block is K.cells else "the simplex"
            raise InputError(
                f"the vertex map is not simplicial: {name}, {block[row].tolist()}, goes to "
                f"{vertex_map[block[row]].tolist()}, which is not a simplex of the codomain"
                + (f"; {others:,} more fail too" if others else "")
            )


def _rows_of(L: Complex, simplices: Ints) -> Ints:
    """Where each simplex is among `L.simplices` of its dimension, or -1."""
    known = L.simplices(dim := simplices.shape[1] - 1)
    found = enumerate_faces([known, simplices], dim)
    rows = np.full(len(found.simplices), -1)
    rows[found.of_blocks[0][:, 0]] = np.arange(len(known))
    return rows[found.of_blocks[1][:, 0]]


def _vertex_indices(vertex_map: ArrayLike | Mapping[int, int], K: Complex, L: Complex) -> Ints:
    if isinstance(vertex_map, Mapping):
        if strays := [key for key in vertex_map if key not in range(K.n_vertices)]:
            raise InputError(f"vertex_map has the key {strays[0]!r}, which is no vertex of the domain")
        if missing := [vertex for vertex in K.simplices(0)[:, 0].tolist() if vertex not in vertex_map]:
            raise InputError(f"vertex_map does not say where vertex {missing[0]} goes")
        vertex_map = [vertex_map.get(vertex, 0) for vertex in range(K.n_vertices)]
    indices = real_array(vertex_map, "vertex_map")
    if indices.shape != (K.n_vertices,):
        raise InputError(f"vertex_map must have one index a vertex ({K.n_vertices}), not shape {indices.shape}")
    if not (valid := (indices >= 0) & (indices < L.n_vertices) & (indices == np.floor(indices))).all():
        vertex = valid.argmin()
        raise InputError(
            f"vertex_map sends vertex {vertex} to {indices[vertex]}, "
            f"but the codomain's vertices are 0 to {L.n_vertices - 1}"
        )
    return indices.astype(np.int64)


def _same_complex(K: Complex, L: Complex) -> bool:
    """Whether two complexes have the same simplices, at the same places where both have points."""
    if K is L:
        return True
    if K.n_vertices != L.n_vertices or not (K.is_abstract or L.is_abstract or np.array_equal(K.points, L.points)):
        return False
    return all(np.array_equal(K.simplices(dim), L.simplices(dim)) for dim in range(max(K.dim, L.dim) + 1))
