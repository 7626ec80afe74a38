import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import spsolve

import simplexnet as sn
from simplexnet.maps.distortion.energy import Bending, Distortion, Springs
from simplexnet.maps.distortion.preconditioner import Cycles, Factors
from simplexnet.maps.distortion.samples import distortion_notes, edges_of, simplex_samples
from simplexnet.maps.distortion.solver import Solver

MESHES = {"planar": sn.box([0, 0], [1, 1], 3), "solid": sn.box([0] * 3, [1] * 3, 2), "surface": sn.sphere(1)}


def distortion(K):
    return Distortion(simplex_samples(K.cells, edges_of(K.points, K.cells)))


def shaken(K, by=0.03):
    return K.points + by * np.random.default_rng(0).normal(size=K.points.shape)


@pytest.mark.parametrize("softness", [0.0, 0.5])
@pytest.mark.parametrize("name", MESHES)
def test_gradients_match_differences_and_vanish_at_rest(name, softness):
    K, rng = MESHES[name], np.random.default_rng(1)
    normals = np.eye(K.ambient_dim)[rng.integers(K.ambient_dim, size=K.n_vertices)]
    terms = [distortion(K), Springs(sparse.eye_array(K.n_vertices), K.points, rng.random(K.n_vertices), normals, 0.1)]
    x, v = shaken(K), rng.normal(size=K.points.shape)
    for term in terms + ([Bending(K, 0.3)] if name == "surface" else []):
        slope = (term(x + 1e-6 * v, softness)[0] - term(x - 1e-6 * v, softness)[0]) / 2e-6
        assert np.sum(term(x, softness)[1] * v) == pytest.approx(slope, rel=1e-6)
        energy, forces = term(K.points, softness)
        assert max(abs(energy), np.abs(forces).max()) < 1e-12


@pytest.mark.parametrize("name", MESHES)
def test_the_energy_and_the_notes_are_those_of_the_singular_values(name):
    K = MESHES[name]
    term, stretches = distortion(K), sn.PLMap(K, shaken(K)).stretches()["principal_stretches"]
    dirichlet = (stretches**2 + stretches**-2.0).sum(axis=1)
    expected = 4 * ((stretches - 1) ** 2).sum(axis=1) if name == "surface" else dirichlet - 2 * K.dim
    assert term(shaken(K), 0.0)[0] == pytest.approx(expected @ K.measures)
    assert distortion_notes(term.samples, shaken(K)) == {
        "distortion": pytest.approx(np.average(dirichlet, weights=K.measures) / (2 * K.dim)),
        "largest_stretch": pytest.approx(max(stretches.max(), 1 / stretches.min())),
    }


def test_a_similarity_bends_nothing():
    K = MESHES["surface"]
    assert Bending(K, 1.0)(3 * K.points[:, [1, 2, 0]] + 1, 0.0)[0] < 1e-24


def test_a_tangle_is_undone_and_the_minimum_is_scipys():
    K = sn.box([0, 0], [1, 1], 5)
    free = np.isin(np.arange(K.n_vertices), sn.boundary(K).cells, invert=True)
    x = K.points + 0.3 * K.points[:, ::-1] ** 2
    x[free] = np.random.default_rng(0).random((free.sum(), 2))
    solver = Solver([term := distortion(K)], free)
    assert term(x, 0.0)[0] == np.inf
    x = solver.descend(solver.untangle(x), 1e-10)
    assert (sn.PLMap(K, x).stretches()["volume_change"] > 0).all()

    def energy(inner):
        y = x.copy()
        y[free] = inner.reshape(-1, 2)
        stretches = sn.PLMap(K, y).stretches()["principal_stretches"]
        return (stretches**2 + stretches**-2.0 - 2).sum(axis=1) @ K.measures

    assert term(x, 0.0)[0] == pytest.approx(minimize(energy, x[free].ravel()).fun, rel=1e-7)


@pytest.mark.parametrize("inverter", [Factors, Cycles])
def test_moves_are_spread_as_by_a_direct_solver_on_thin_layers(inverter):
    K = sn.box([0] * 3, [1] * 3, 12)
    K = K.with_points(K.points ** [1, 1, 4])
    free, moves = (K.points[:, 2] > 0) & (K.points[:, 0] < 1), np.sin(3 * K.points)
    solver = Solver([term := distortion(K)], free, inverter=inverter)
    solver.renew(K.points)
    rows = term.matrix(K.points, 0.0)[free]
    expected = spsolve(rows[:, free].tocsc(), -rows[:, ~free] @ moves[~free])
    np.testing.assert_allclose(solver.spread(moves)[free], expected, atol=1e-3, rtol=0)
    assert solver.work["matrices"] == 1  # so multigrid did not give way to factors
