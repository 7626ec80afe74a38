"""Where a glTF scene's vertices are: in its default pose, or at a time of one of its animations."""

from collections.abc import Iterator

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.formats.gltf.document import Document, Json

# Instancing lets a small file stand for any number of vertices.
MAX_VERTICES = 200_000_000


class Pose:
    """The nodes of a document, with what an animation changes of them at a time.

    Attributes
    ----------
    world
        (nodes, 4, 4) each node's transform to the world.
    parents
        Each node's parent, or -1, with parents before their children.
    """

    def __init__(self, document: Document, animation: Json | None = None, time: float = 0) -> None:
        self.document, self.nodes = document, [dict(node) for node in document.tree.get("nodes", [])]
        for node, path, sampler in tracks(animation) if animation else ():
            self.nodes[node][path] = _sampled(document, sampler, time, path == "rotation")
        self.parents = _walk(self.nodes, _roots(self.nodes))
        if len(self.parents) < len(self.nodes):
            raise InputError(f"its node {min(set(range(len(self.nodes))) - self.parents.keys())} is its own ancestor")
        self.world = np.empty((len(self.nodes), 4, 4))
        for index, parent in self.parents.items():
            self.world[index] = (
                transform(self.nodes[index]) if parent < 0 else self.world[parent] @ transform(self.nodes[index])
            )

    def parts(self, scene: int | None = None) -> list[tuple[int, Json]]:
        """Each node with a mesh in a scene, or in the default one, once for each of its primitives."""
        tree = self.document.tree
        scenes = tree.get("scenes")
        roots = (
            scenes[tree.get("scene", 0) if scene is None else scene].get("nodes", []) if scenes else _roots(self.nodes)
        )
        meshes = {
            index: tree["meshes"][self.nodes[index]["mesh"]]
            for index in _walk(self.nodes, roots)
            if "mesh" in self.nodes[index]
        }
        parts = [
            (i, own) for i, mesh in meshes.items() for own in mesh["primitives"] if "POSITION" in own["attributes"]
        ]
        if (count := sum(tree["accessors"][own["attributes"]["POSITION"]]["count"] for _, own in parts)) > MAX_VERTICES:
            raise InputError(f"its instances have {count:,} vertices, over the limit of {MAX_VERTICES:,}")
        return parts

    def weights(self, node: int, primitive: Json) -> Floats:
        """The weight of each of a primitive's morph targets."""
        default = self.document.tree["meshes"][self.nodes[node]["mesh"]].get("weights", [])
        count = len(primitive.get("targets", []))
        return np.r_[self.nodes[node].get("weights", default), np.zeros(count)][:count]

    def matrices(self, node: int, primitive: Json) -> Floats:
        """(4, 4) or (vertices, 4, 4) what takes a primitive to the world. Joints alone place a skinned one."""
        attributes = primitive["attributes"]
        if "skin" not in self.nodes[node] or "JOINTS_0" not in attributes:
            return self.world[node]
        skin = self.document.tree["skins"][self.nodes[node]["skin"]]
        joints = self.world[skin["joints"]] @ inverse_binds(self.document, skin)
        sets = [name.removeprefix("JOINTS") for name in attributes if name.startswith("JOINTS_")]
        numbers, weights = (
            np.hstack([self.document.array(attributes[name + own]) for own in sets]) for name in ("JOINTS", "WEIGHTS")
        )
        totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)  # Stored weights add up to 1 only roughly.
        weights = np.where(totals > 0, weights / np.where(totals > 0, totals, 1), np.eye(1, weights.shape[1]))
        return sum(share[:, None, None] * joints[own] for share, own in zip(weights.T, numbers.T, strict=True))  # type: ignore[return-value]

    def local_points(self, node: int, primitive: Json) -> Array:
        """(vertices, 3) a primitive's positions with its morph targets at their weights."""
        points = self.document.array(primitive["attributes"]["POSITION"])
        for weight, target in zip(self.weights(node, primitive), primitive.get("targets", []), strict=True):
            if weight and "POSITION" in target:
                points = points + weight * self.document.array(target["POSITION"]).astype(np.float64)
        return points

    def points(self, node: int, primitive: Json) -> Floats:
        """(vertices, 3) a primitive in the world."""
        return placed(self.matrices(node, primitive), self.local_points(node, primitive))


def placed(matrices: Floats, points: Array) -> Floats:
    """(n, 3) points under one (4, 4) transform, or under one each."""
    with np.errstate(invalid="ignore", over="ignore"):
        return turned(matrices[..., :3, :3], points) + matrices[..., :3, 3]


def turned(matrices: Array, vectors: Array) -> Array:
    """(n, 3) vectors under one (3, 3) matrix, or under one each."""
    return vectors @ matrices.T if matrices.ndim == 2 else np.einsum("nij,nj->ni", matrices, vectors)


def transform(node: Json) -> Floats:
    """(4, 4) a node's transform to its parent."""
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], np.float64)
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * (w * skew + skew @ skew) / (x * x + y * y + z * z + w * w or 1)
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def inverse_binds(document: Document, skin: Json) -> Floats:
    """(joints, 4, 4) what takes a skinned mesh into the frame of each joint."""
    if "inverseBindMatrices" not in skin:
        return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
    return document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT[: len(skin["joints"])].astype(np.float64)


def tracks(animation: Json) -> Iterator[tuple[int, str, Json]]:
    """The node, the property and the sampler of each channel that moves a node."""
    for channel in animation["channels"]:
        if "node" in channel["target"]:
            yield channel["target"]["node"], channel["target"]["path"], animation["samplers"][channel["sampler"]]


def _sampled(document: Document, sampler: Json, time: float, is_rotation: bool) -> Floats:
    times, how = document.array(sampler["input"])[:, 0].astype(np.float64), sampler.get("interpolation", "LINEAR")
    keys = document.array(sampler["output"]).reshape(len(times), 3 if how == "CUBICSPLINE" else 1, -1)
    first = max(int(np.searchsorted(times, time, "right")) - 1, 0)
    before, after = keys[[first, min(first + 1, len(times) - 1)]].astype(np.float64)
    if how == "STEP" or not times[0] < time < times[-1]:
        return before[len(before) // 2]
    t = (time - times[first]) / (span := times[first + 1] - times[first])
    if how == "CUBICSPLINE":  # Each key has the tangent into it, its value, and the tangent out of it.
        ease = t * t * (3 - 2 * t)
        return (1 - ease) * before[1] + ease * after[1] + span * t * (1 - t) * ((1 - t) * before[2] - t * after[0])
    if not is_rotation:
        return (1 - t) * before[0] + t * after[0]
    a, b = unit(before[0]), unit(after[0])
    turns = np.arccos(min(abs(float(a @ b)), 1.0)) / np.pi
    return (1 - t) * np.sinc((1 - t) * turns) * a + np.copysign(t * np.sinc(t * turns), a @ b) * b


def _roots(nodes: list[Json]) -> list[int]:
    return sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])})


def _walk(nodes: list[Json], roots: list[int]) -> dict[int, int]:
    """The nodes under some roots, depth first, each with its parent."""
    waiting, parents = [(root, -1) for root in reversed(roots)], {}
    while waiting:
        index, parent = waiting.pop()
        if index in parents:
            raise InputError(f"its node {index} has two parents, or is its own ancestor")
        parents[index] = parent
        waiting += [(child, index) for child in reversed(nodes[index].get("children", []))]
    return parents
