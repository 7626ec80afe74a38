import json

import gudhi
import numpy as np
import pytest

import simplexnet as sn

SQUARE = sn.box([0, 0], [1, 1], 2)


@pytest.mark.parametrize(
    "K",
    [
        sn.box([0] * 4, [1] * 4).with_data({"t": np.arange(16.0)}, {"label": np.arange(24)}),
        sn.Complex([(0, 1, 2), (2, 3), (4,)], point_data={"name": np.array(list("abcde"), dtype=object)}),
    ],
)
def test_any_complex_is_saved_whole(tmp_path, K):
    sn.save(K, tmp_path / "K.npz")
    copy = sn.load(tmp_path / "K.npz")
    assert [block.tolist() for block in copy.blocks] == [block.tolist() for block in K.blocks]
    assert K.is_abstract == copy.is_abstract and (K.is_abstract or np.array_equal(K.points, copy.points))
    for ours, theirs in ((K.point_data, copy.point_data), (K.cell_data, copy.cell_data)):
        assert {name: f.tolist() for name, f in ours.items()} == {name: f.tolist() for name, f in theirs.items()}


def test_damage_anywhere_is_named_or_harmless(tmp_path):
    f, path = sn.PLMap(SQUARE, SQUARE.points), tmp_path / "f.npz"
    sn.save(f, path)
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 13):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert np.array_equal(sn.load_map(path).values, f.values)
            except sn.FileError as error:
                assert "f.npz" in str(error)
                refused += 1
    assert refused > len(whole) // 13


def test_a_newer_format_is_named(tmp_path):
    np.savez(tmp_path / "f.npz", header=np.frombuffer(json.dumps({"simplexnet": 99}).encode(), np.uint8))
    with pytest.raises(sn.FileError, match="version 99, from a newer"):
        sn.load_map(tmp_path / "f.npz")


def test_the_wrong_kind_and_pickles_are_refused(tmp_path):
    sn.save(sn.PLMap(SQUARE, SQUARE.points), tmp_path / "f.npz")
    with pytest.raises(sn.FileError, match="holds a PLMap"):
        sn.load_model(tmp_path / "f.npz")
    np.savez(tmp_path / "f.npz", header=np.array([{}], dtype=object))
    with pytest.raises(sn.FileError, match="not saved by simplexnet"):
        sn.load_map(tmp_path / "f.npz")
    with pytest.raises(sn.FileError, match="Python objects"):
        sn.save(SQUARE.with_data({"things": np.array([{}] * 9)}), tmp_path / "K.npz")


def test_a_filtered_graph_keeps_its_weights(tmp_path):
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(7, 30)))
    sn.save(sn.tmfg(matrix), tmp_path / "graph.npz")
    T = sn.load(tmp_path / "graph.npz")
    assert T.weights.tolist() == matrix[tuple(T.simplices(1).T)].tolist()


def test_a_filtration_is_kept(tmp_path):
    tree = gudhi.AlphaComplex(points=np.random.default_rng(0).random((12, 2))).create_simplex_tree()
    sn.save(sn.from_gudhi(tree), tmp_path / "K.npz")
    assert sn.to_gudhi(sn.load(tmp_path / "K.npz")) == tree
