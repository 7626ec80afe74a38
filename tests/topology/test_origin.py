"""A complex that was made from a loaded one replaces that file only if nothing in it is lost."""

import pytest

import simplexnet as sn

POINTS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 1\nv 2 0 0\n"
CHANGES = {
    "orient": sn.orient,
    "compact": sn.compact,
    "subdivide": sn.subdivide,
    "subdivide with data": lambda K: sn.subdivide(K.with_data({"x": K.points[:, 0]})),
    "refine": lambda K: sn.refine(K, [0]),
    "two in turn": lambda K: sn.refine(sn.orient(K), [0]).with_data(),
}


def refused(change, path, text, loss):
    path.write_text(text)
    with pytest.raises(sn.FileError, match=f"it is the input, and would lose.*{loss}"):
        sn.save(change(sn.load(path)), path, lossy=True)
    assert path.read_text() == text
    sn.save(change(sn.load(path)), path.with_stem("other"), lossy=True)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_what_was_not_loaded_is_kept(change, tmp_path):
    refused(change, tmp_path / "a.obj", POINTS + "vt 0 0\nf 1/1 2/1 3/1\nf 1/1 4/1 3/1\n", "texture coordinates")


@pytest.mark.parametrize("name", ["orient", "subdivide", "refine"])
def test_elements_that_were_split_are_kept_and_plain_triangles_are_replaced(name, tmp_path):
    refused(CHANGES[name], path := tmp_path / "a.obj", POINTS + "f 1 2 3 4\nf 2 3 5\n", "the elements")
    path.write_text(POINTS + "f 1 2 3\nf 1 4 3\n")
    sn.save(changed := CHANGES[name](sn.load(path)), path)
    assert sn.load(path).cells.tolist() == changed.cells.tolist()


@pytest.mark.parametrize("change", [sn.boundary, lambda K: sn.compact(sn.subcomplex(K, [0]))])
def test_a_part_does_not_replace_the_whole(change, tmp_path):
    refused(change, tmp_path / "a.obj", POINTS + "f 1 2 3\nf 1 3 4\n", "not in this part")


def test_a_group_may_be_empty_but_is_no_mask():
    K = sn.box(0, 1)
    assert K.with_groups({"none": []}).groups["none"].vertices.tolist() == []
    with pytest.raises(sn.InputError, match="flatnonzero"):
        K.with_groups({"end": [False, True]})
