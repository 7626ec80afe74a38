"""Animated glTF, judged by a player of its own."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

import simplexnet as sn
from simplexnet.io.mesh.formats.gltf.document import INDICES, Document

CAGE = sn.box([-40] * 3, [40] * 3, 8)
BEND = sn.PLMap(CAGE, CAGE.points + 3 * np.sin(CAGE.points[:, [1, 2, 0]] / 9))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_rig(path, weights):
    """A body with a wheel and a skinned limb, all morphing, under tracks of every kind."""
    rng, ball = np.random.default_rng(0), sn.sphere()
    document, n = Document({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0, 4]}]}, []), ball.n_vertices

    def add(values):
        return document.add(np.reshape(values, (len(values), -1)), target=None)

    def node(**more):
        place = {"translation": rng.normal(size=3), "rotation": Rotation.random(random_state=rng).as_quat()}
        return {name: list(v) for name, v in (place | {"scale": rng.uniform(0.7, 1.4, 3)}).items()} | more

    attributes = {"POSITION": add(ball.points), "JOINTS_0": document.add(np.tile([0, 1, 0, 0], (n, 1)), INDICES)}
    attributes["WEIGHTS_0"] = add(np.pad(rng.dirichlet([1, 1], n), ((0, 0), (0, 2))))
    targets = [{"POSITION": add(rng.normal(0, 1, (n, 3)))} for _ in range(2)]
    primitive = {
        "attributes": attributes,
        "indices": document.add(ball.cells.reshape(-1, 1), INDICES),
        "targets": targets,
    }
    nodes = [node(mesh=0, children=[1, 2]), node(mesh=0), node(children=[3]), node(), node(mesh=0, skin=0)]
    rest = world_matrices(nodes)
    samplers, channels = [], []
    for index, name, how in (
        (0, "translation", "CUBICSPLINE"),
        (0, "rotation", "LINEAR"),
        (1, "rotation", "LINEAR"),
        (2, "translation", "LINEAR"),
        (3, "scale", "STEP"),
        (3, "rotation", "LINEAR"),
    ):
        keys = (
            Rotation.random(3, rng).as_quat()
            if name == "rotation"
            else rng.uniform(0.5, 2, (9 if how[0] == "C" else 3, 3))
        )
        channels.append({"sampler": len(samplers), "target": {"node": index, "path": name}})
        samplers.append({"input": add([0.0, 1, 2]), "output": add(keys), "interpolation": how})
    channels.append({"sampler": 3, "target": {"node": 1, "path": "translation"}})
    document.tree |= {
        "nodes": nodes,
        "meshes": [{"primitives": [primitive], "weights": weights}],
        "skins": [{"joints": [2, 3], "inverseBindMatrices": add(np.linalg.inv(rest[2:4]).mT)}],
        "animations": [{"samplers": samplers, "channels": channels}],
    }
    document.write(path)


def world_matrices(nodes):
    world = np.tile(np.eye(4), (len(nodes), 1, 1))
    for index, node in enumerate(nodes):  # Parents come first.
        local = np.eye(4)
        local[:3] = np.c_[Rotation.from_quat(node["rotation"]).as_matrix() * node["scale"], node["translation"]]
        world[[index, *node.get("children", [])]] = world[index] @ local
    return world


def play(path, time=None, weights=None):
    """The vertices and the pivots in a frame."""
    document = Document.read(path)
    tree, array, frame = document.tree, document.array, []
    for channel in tree["animations"][0]["channels"] if time is not None else ():
        sampler, name = tree["animations"][0]["samplers"][channel["sampler"]], channel["target"]["path"]
        keys, i = array(sampler["output"]).astype(float), min(int(time), 1)
        t = time - i
        if name == "rotation":
            value = Slerp([0, 1, 2], Rotation.from_quat(keys))(time).as_quat()
        elif sampler["interpolation"] == "CUBICSPLINE":
            value = [2 * t**3 - 3 * t**2 + 1, t**3 - 2 * t**2 + t, t**3 - t**2, 3 * t**2 - 2 * t**3] @ keys[
                3 * i + 1 : 3 * i + 5
            ]
        else:
            value = keys[int(time)] if sampler["interpolation"] == "STEP" else (1 - t) * keys[i] + t * keys[i + 1]
        tree["nodes"][channel["target"]["node"]][name] = value
    world = world_matrices(tree["nodes"])
    for index in 0, 1, 4:
        mesh = tree["meshes"][tree["nodes"][index]["mesh"]]
        attributes, targets = (mesh["primitives"][0][key] for key in ("attributes", "targets"))
        morphs = [w * array(target["POSITION"]) for w, target in zip(weights or mesh["weights"], targets, strict=True)]
        points, matrix = (
            np.pad(array(attributes["POSITION"]) + sum(morphs), ((0, 0), (0, 1)), constant_values=1),
            world[index],
        )
        if index == 4:
            joints = world[2:4] @ array(tree["skins"][0]["inverseBindMatrices"]).reshape(2, 4, 4).mT
            matrix = np.einsum("nj,jab->nab", array(attributes["WEIGHTS_0"])[:, :2], joints)
        frame.append((matrix @ points[..., None])[:, :3, 0])
    return np.vstack(frame), world[:, :3, 3]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * np.ptp(theirs))


@pytest.mark.parametrize("scale", [1, 2.5, -0.5])
def test_every_frame_follows_a_similarity(scale, tmp_path):
    write_rig(source := tmp_path / "a.glb", [0.3, 0])
    turn = scale * Rotation.random(random_state=3).as_matrix()
    f = sn.PLMap(CAGE, CAGE.points @ turn.T + [0, 5, 1])
    target = tmp_path / "b.gltf"
    assert sn.warp_file(f, source, target)["largest_miss"] < 1e-4
    for time, weights in (None, None), (0, None), (0.4, [0.5, 0.2]), (1.7, [0, 1]):
        assert_close(play(target, time, weights)[0], f(play(source, time, weights)[0]))


@pytest.mark.parametrize("default", [[0, 0], [0.3, 0.2], [0, 1]])
def test_under_a_bend_the_default_pose_the_morph_targets_and_the_pivots_are_exact(default, tmp_path):
    write_rig(source := tmp_path / "a.glb", default)
    np.testing.assert_allclose(sn.load(source).points, play(source)[0], rtol=0, atol=1e-5)
    miss = sn.warp_file(BEND, source, target := tmp_path / "b.glb")["largest_miss"]
    for weights in None, [1, 0], [0, 1]:
        for ours, theirs in zip(play(target, None, weights), play(source, None, weights), strict=True):
            assert_close(ours, BEND(theirs))
    misses = [np.linalg.norm(play(target, t)[0] - BEND(play(source, t)[0]), axis=1).max() for t in (0, 1, 2)]
    assert miss == pytest.approx(max(misses), rel=1e-4) and miss > 0.01


def test_a_shifted_truck_stays_whole_though_its_pivots_are_outside_the_map(shared, tmp_path):
    rest = sn.load(shared / "meshes" / "CesiumMilkTruck.glb")
    facts = sn.warp_file(sn.PLMap(rest, rest.points + np.eye(3)[1]), shared / "meshes" / "CesiumMilkTruck.glb", "b.glb")
    assert facts["largest_miss"] < 1e-5
    back = sn.PLMap(CAGE, CAGE.points - np.eye(3)[1])
    sn.warp_file(back, "b.glb", "c.glb")
    old, new = (
        Document.read(path).tree["nodes"] for path in (shared / "meshes" / "CesiumMilkTruck.glb", tmp_path / "c.glb")
    )
    for before, after in zip(old, new, strict=True):
        np.testing.assert_allclose(after.get("translation", 0), before.get("translation", 0), rtol=0, atol=1e-6)
