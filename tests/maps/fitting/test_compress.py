import numpy as np
import pytest

import simplexnet as sn


def spread_over(K, count=20_000):
    """Points of K, many of them on its faces."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(K.dim + 1, 0.3), count)
    corners = K.points[K.cells[rng.integers(len(K.cells), size=count)]]
    return np.vstack([np.einsum("ij,ijk->ik", weights, corners), K.points[np.unique(K.cells)]])


def largest(f, g, K):
    x = spread_over(K)
    return np.linalg.norm(f(x) - g(x), axis=1).max()


def bent(K):
    return sn.PLMap(K, K.points + 0.1 * np.sin(2 * K.points[:, ::-1]))


def test_a_spike_on_one_vertex_is_measured_exactly():
    fine = sn.box([0, 0], [1, 1], 101)
    values = np.zeros(len(fine.points))
    values[3137] = 0.75
    g = sn.PLMap(fine, values)
    assert sn.approximate(g, sn.box([0, 0], [1, 1]), 1.0).error == (pytest.approx(0.75), "exact")
    f = sn.approximate(g, sn.box([0, 0], [1, 1]), 0.1)
    assert largest(f, g, fine) <= f.error.value + 1e-12 <= 0.1
    assert len(f.domain.cells) < len(fine.cells) / 10


def test_the_error_is_found_where_edges_cross():
    points = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 3]]
    g = sn.PLMap(sn.Complex([[0, 1, 2], [0, 2, 4]], points), [0, 0, 1, 0, 0])
    f = sn.approximate(g, sn.Complex([[0, 1, 4], [1, 2, 4]], points), 1.0)
    assert f.error.value == pytest.approx(0.75, abs=1e-12)  # at (0.75, 0.75), which is no vertex or midpoint


@pytest.mark.parametrize(("dim", "resolution"), [(1, 301), (2, 41), (3, 9)])
@pytest.mark.parametrize("shift", [0, 5e6])
def test_on_a_coarse_mesh_the_error_is_tight(dim, resolution, shift):
    g = bent(sn.box([0] * dim, [1] * dim, resolution))
    g = sn.PLMap(g.domain.with_points(g.domain.points + shift), g.values)
    K = sn.box([shift + 0.1] * dim, [shift + 1] * dim)
    f = sn.approximate(g, K, 0.01)
    assert f.error.kind == "exact"
    assert 0.9 * f.error.value < largest(f, g, f.domain) <= f.error.value + 1e-8 <= 0.01
    assert len(f.domain.cells) < len(g.domain.cells) / 2


def test_a_slice_of_a_volume_has_an_upper_bound():
    g = bent(sn.box([0] * 3, [1] * 3, 7))
    f = sn.approximate(g, sn.Complex([[0, 1, 2]], np.eye(3)), 0.005)
    assert f.error.kind == "proven"
    assert 0.9 * f.error.value < largest(f, g, f.domain) <= f.error.value <= 0.005


def test_a_mesh_that_leaves_the_domain_is_refused():
    fine = sn.box([0, 0], [1, 1], 20)
    holed = sn.Complex(np.delete(fine.cells, 133, axis=0), fine.points)
    sphere, square = sn.sphere(2), sn.box([0, 0], [2, 2], 2)
    corner = sn.Complex(square.cells[:-2], square.points)
    cases = [
        (corner, sn.Complex([[0, 1, 2]], [[0, 0], [1.9, 0.12], [0.9, 1.12]])),  # It clips the notch's tip.
        (holed, sn.box([0, 0], [1, 1])),
        (fine, sn.box([0, 0], [1.1, 1])),
        (sphere, sn.Complex([[0, 9, 20]], sphere.points)),
    ]
    for domain, K in cases:
        with pytest.raises(sn.OutsideError, match="must lie within"):
            sn.approximate(bent(domain).replace(outside="extend"), K, 1.0)


@pytest.mark.parametrize("shape", [lambda: sn.disc(30), lambda: sn.sphere(20), lambda: sn.box([0], [3], 500)])
def test_on_a_cage_the_error_holds_over_the_whole_domain(shape):
    g = bent(shape())
    f = sn.approximate(g, None, 0.02)
    assert 0.9 * f.error.value < largest(f, g, g.domain) <= f.error.value + 1e-12 <= 0.02
    assert f.error.kind == "exact"
    assert len(f.values) < len(g.values) / 4


def test_a_cage_that_cannot_meet_eps_says_why_and_keeps_the_best_map():
    g = bent(sn.disc(10))
    with pytest.raises(sn.ToleranceError, match="max_cells") as error:
        sn.approximate(g, None, 1e-4, max_cells=200)
    assert 1e-4 < largest(error.value.best, g, g.domain) <= error.value.best.error.value + 1e-12
    with pytest.raises(sn.ToleranceError, match="rounding"):
        sn.approximate(g, None, 1e-20)
    torn = sn.PLMap(sn.Complex([[0, 1], [2, 3]], [0, 1, 1, 2]), [0, 0, 1, 1])
    with pytest.raises(sn.ToleranceError, match="cells 0 and 1 differ by 1"):
        sn.approximate(torn, None, 0.1)


def test_the_horse(shared):
    rest, posed = (sn.load(shared / "meshes" / name) for name in ("horse_ref.obj", "horse-01.obj"))
    g = sn.PLMap(rest, posed.points)
    f = sn.approximate(g, None, 0.04)
    assert largest(f, g, rest) <= f.error.value + 1e-12 <= 0.04
