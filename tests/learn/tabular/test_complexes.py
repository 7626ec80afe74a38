import numpy as np

from simplexnet.learn.tabular.complexes import draw_complexes, pilot


def test_independent_columns_that_interact_are_joined():
    rng = np.random.default_rng(0)
    x = rng.random((2000, 30))
    x[:, 0] = 0
    y = np.sin(4 * x[:, 7] * x[:, 22]) + x[:, 3]
    complexes = draw_complexes(pilot(x, y[:, None], np.ones(2000), 20, rng), 4, 8, 4, rng)
    for K in complexes:
        assert K.f_vector == (30, 18, 16, 5)
        assert [7, 22] in K.simplices(1).tolist() and 0 not in K.cells
    assert len({K.simplices(1).tobytes() for K in complexes}) == 4
