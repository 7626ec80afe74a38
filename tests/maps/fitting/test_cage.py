import numpy as np
import pytest
from scipy.sparse import diags_array, random_array
from scipy.sparse.linalg import spsolve

import simplexnet as sn
from simplexnet.maps.fitting.cage import Cage, Constraints
from simplexnet.maps.fitting.least_squares import Problem, bending
from simplexnet.maps.multigrid.solver import product


@pytest.fixture(params=[1, 2, 3])
def refined(request):
    """A cage of some 1,500 vertices round points that crowd into a corner, and those points."""
    x = np.random.default_rng(0).random((3000, request.param)) ** 2
    cage = Cage(x, 1)
    constraints = Constraints(cage.complex, x)
    while cage.complex.n_vertices < 1000:
        assert cage.refine_worst(constraints, np.ones(len(x)), 2 * len(cage.complex.cells))
    return cage, constraints


def test_pins_follow_their_points_through_refinement(refined):
    cage, constraints = refined
    assert constraints.weights.min() > -1e-12
    np.testing.assert_allclose(
        constraints.matrix(cage.complex) @ cage.complex.points, constraints.x, atol=1e-13, rtol=0
    )


def test_refining_keeps_the_function(refined):
    cage, constraints = refined
    cage.values = np.sin(9 * cage.complex.points[:, :1])
    before = sn.PLMap(cage.complex, cage.values)(constraints.x)
    assert cage.refine_worst(constraints, constraints.x[:, 0], 2 * len(cage.complex.cells))
    np.testing.assert_allclose(sn.PLMap(cage.complex, cage.values)(constraints.x), before, atol=1e-12, rtol=0)


def test_exactly_the_affine_functions_do_not_bend(refined):
    _, constraints = refined
    cage = Cage(constraints.x, 1)
    constraints = Constraints(cage.complex, constraints.x)
    cage.refine_worst(constraints, constraints.x[:, 0], 2 * len(cage.complex.cells))
    K = cage.complex
    kinks = bending(cage, constraints, constraints.matrix(K)).kinks.toarray()
    np.testing.assert_allclose(kinks @ np.c_[K.points, np.ones(K.n_vertices)], 0, atol=1e-12, rtol=0)
    assert np.linalg.matrix_rank(kinks) == K.n_vertices - K.dim - 1


@pytest.mark.parametrize("smoothing", [1e-4, 1.0])
def test_multigrid_reaches_the_objective_of_a_direct_solver(refined, smoothing):
    cage, constraints = refined
    design, y = constraints.matrix(cage.complex), np.sin(9 * constraints.x.sum(axis=1, keepdims=True))
    solver = Problem(design, bending(cage, constraints, design)).solver(smoothing)
    penalty = smoothing * solver.kinks + diags_array(solver.pull[:, 0])
    ours, direct = solver(y)[:, 0], spsolve((design.T @ design + penalty).tocsc(), design.T @ y)
    reached, least = (np.sum((design @ u - y[:, 0]) ** 2) + u @ penalty @ u for u in (ours, direct))
    assert reached == pytest.approx(least, rel=0.01)


def test_a_product_in_blocks_is_the_product(monkeypatch):
    monkeypatch.setattr("simplexnet.maps.multigrid.solver.ENTRIES", (10, 50))
    a, b = (random_array(shape, density=0.2, rng=0, format="csr") for shape in [(41, 30), (30, 41)])
    np.testing.assert_allclose(product(a, b, a).toarray(), a.toarray() @ b.toarray() @ a.toarray(), atol=1e-12, rtol=0)
