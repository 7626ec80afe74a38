"""Fields carried to another mesh."""

import numpy as np
import pytest
import shapely

import simplexnet as sn
from tests.maps.results import block


def cube(dim, count, seed):
    """A unit cube whose inner vertices are shaken."""
    K = sn.box([0] * dim, [1] * dim, count)
    inner = (K.points > 0) & (K.points < 1)
    return K.with_points(K.points + inner * np.random.default_rng(seed).uniform(-0.15, 0.15, inner.shape) / count)


def test_values_go_to_every_node_under_their_names():
    K, target = block("tetra10", amount=0, shake=0), block("hexahedron20", 2, amount=0, shake=0)
    f = sn.field_map(K.with_data({"q": K.points[:, 0] * K.points[:, 1], "p": K.points**2}), ["q", "p"])
    moved = sn.transfer(f, target)
    np.testing.assert_allclose(moved.point_data["q"], target.points[:, 0] * target.points[:, 1], atol=1e-13, rtol=0)
    np.testing.assert_allclose(moved.point_data["p"], target.points**2, atol=1e-13, rtol=0)
    assert moved.source.blocks[0].kind == "hexahedron20" and "u" in moved.point_data
    with pytest.raises(sn.OutsideError):
        sn.transfer(f, target.with_points(target.points + 0.1))
    stray = sn.Complex([[0, 1]], [[0, 0, 0], [1, 1, 1], [5, 5, 5]])
    np.testing.assert_allclose(sn.transfer(f, stray).point_data["q"], [0, 1, np.nan], atol=1e-13, rtol=0)


def test_means_of_a_cell_field_are_shapely_s():
    K, target = cube(2, 4, 0), cube(2, 5, 1)
    values = np.random.default_rng(0).normal(size=len(K.cells))
    ours, theirs = (shapely.polygons(own.points[own.cells]) for own in (K, target))
    expected = shapely.area(shapely.intersection(theirs[:, None], ours)) @ values / target.measures
    found = sn.transfer(sn.field_map(K.with_data(cell_data={"a": values}), "a"), target, conservative=True)
    np.testing.assert_allclose(found.cell_data["a"], expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
@pytest.mark.parametrize("other", ["shaken", "same", "nested", "far"])
def test_means_of_a_linear_field_are_its_values_at_the_centres(dim, other):
    K = cube(dim, 3 - dim // 4, 0)
    target = {"same": K, "nested": sn.subdivide(K, "edgewise") if other == "nested" else K}.get(other, cube(dim, 2, 1))
    slopes, shift = np.arange(1.0, dim + 1), 5e6 * (other == "far")
    f = sn.PLMap(K.with_points(K.points + shift), K.points @ slopes)
    found = sn.transfer(f, target.with_points(target.points + shift), conservative=True).cell_data["values"]
    np.testing.assert_allclose(
        found, target.points[target.cells].mean(axis=1) @ slopes, atol=1e-12 + shift * 1e-13, rtol=0
    )


@pytest.mark.parametrize("kinds", [("tetra10", "hexahedron"), ("hexahedron20", "tetra"), ("quad9", "triangle6")])
def test_the_integral_is_kept_between_curved_elements(kinds):
    K, target = (block(kind, count, amount=0.04, shake=0) for kind, count in zip(kinds, (4, 5), strict=True))
    f = sn.field_map(K, ["u", "id"])
    found = sn.transfer(f, target, conservative=True)
    means = sn.Complex(found.cells, found.points, cell_data=found.cell_data, source=found.source)
    np.testing.assert_allclose(sn.field_map(means, ["u", "id"]).integral(), f.integral(), rtol=1e-13)
    assert found.cell_data["id"].min() >= 0


def test_a_surface_goes_to_one_that_coincides_with_it():
    K = sn.boundary(cube(3, 2, 0))
    f, target = sn.PLMap(K, K.points[:, 0]), sn.boundary(cube(3, 3, 1))
    found = sn.transfer(f, target, conservative=True).cell_data["values"]
    np.testing.assert_allclose(found, target.points[target.cells, 0].mean(axis=1), atol=1e-4, rtol=0)
    np.testing.assert_allclose(found @ target.measures, 3, rtol=1e-13)
    with pytest.raises(sn.InputError, match="must coincide"):
        sn.transfer(f, target.with_points(target.points * 1.01), conservative=True)


def test_a_target_must_hold_the_integral_and_may_be_larger():
    K = cube(2, 3, 0)
    f = sn.PLMap(K, np.ones(K.n_vertices))
    with pytest.raises(sn.InputError, match=r"hold 0\.25 of an integral of 1.*25\.0%"):
        sn.transfer(f, K.with_points(K.points / 2), conservative=True)
    large = K.with_points(3 * K.points - 0.7)
    np.testing.assert_allclose(sn.transfer(f, large, True).cell_data["values"] @ large.measures, 1, rtol=1e-14)


def test_each_link_of_a_chain_keeps_its_own_rule_for_points_outside():
    K = sn.box([0], [1], 2)
    stretch, height = sn.PLMap(K, 2 * K.points), K.with_data({"h": 10 * K.points[:, 0]})
    carried = sn.transfer(sn.field_map(height, "h", outside="nearest") @ stretch, K)
    np.testing.assert_allclose(carried.point_data["h"], [0, 10, 10])
    with pytest.raises(sn.OutsideError):
        sn.transfer(sn.field_map(height, "h") @ stretch, K)


def test_a_displacement_needs_no_other_field():
    K = sn.box([0], [1], 2).with_data({"u": np.full(3, 0.5)})
    np.testing.assert_allclose(sn.transfer(sn.field_map(K, displacement="u"), K).point_data["position"], [0.5, 1, 1.5])
