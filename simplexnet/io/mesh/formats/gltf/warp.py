"""Move a glTF scene by a map, with its pivots, joints, tracks and morph targets.

An animated scene is first moved whole by the similarity nearest to the map, which is exact in every frame. Then
pivots, key positions and vertices each move on by what the map still adds in the default pose.
"""

import copy
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from simplexnet._base.arrays import lengths, unit
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.formats.gltf.document import Document, Json
from simplexnet.io.mesh.formats.gltf.pose import Pose, inverse_binds, placed, tracks, transform, turned
from simplexnet.io.mesh.raw import Edited, Mover, join
from simplexnet.maps.normals import completed, turned_normals

# The miss is measured in every key frame, at as many of the vertices as this many points in all allow.
MAX_MEASURED = 20_000_000


class _Similarity(NamedTuple):
    scale: float  # negative for a mirror, since -I commutes with every node's transform
    rotation: Floats
    shift: Floats

    def __call__(self, points: Floats) -> Floats:
        return self.scale * points @ self.rotation.T + self.shift


def rewrite(source: Path, motion: Mover) -> Edited:
    """The file with everything that places a vertex moved. A mesh with several instances becomes several meshes."""
    document = Document.read(source)
    _separate_instances(document)
    old = Pose(Document(copy.deepcopy(document.tree), document.buffers.copy()))
    scenes = [old.parts(), *map(old.parts, range(len(document.tree.get("scenes", []))))]
    parts: dict[int, tuple[int, Json]] = {}
    before, after = [], []
    for scene in scenes:  # One at a time, so that the default one can be the map's own rest mesh.
        if fresh := [(node, own) for node, own in scene if id(own) not in parts]:
            parts |= {id(own): (node, own) for node, own in fresh}
            before += [old.points(*part) for part in fresh]
            after.append(motion.moved(join(before[-len(fresh) :])))
    points, moved, cuts = join(before), join(after), np.cumsum([*map(len, before)])[:-1]
    jacobians, scale = motion.jacobians(points), 1.0
    if document.tree.get("animations") or document.tree.get("skins"):
        similarity = _nearest_similarity(points, moved, jacobians)
        _Rig(document, old, motion, similarity, points, moved).move()
        scale = similarity.scale
    new, extent = Pose(document), np.ptp(moved, axis=0).max()
    for (node, own), to, jacobian in zip(
        parts.values(), np.split(moved, cuts), np.split(completed(jacobians), cuts), strict=True
    ):
        listed = old.document.tree["meshes"][old.nodes[node]["mesh"]]["primitives"]
        primitive = document.tree["meshes"][new.nodes[node]["mesh"]]["primitives"][[*map(id, listed)].index(id(own))]
        _move_primitive(old, new, node, primitive, motion, scale, to, jacobian)
        with np.errstate(over="ignore", invalid="ignore"):
            resolved = np.abs(new.points(node, primitive) - to).max() <= 1e-5 * extent
        if not resolved and not motion.lossy:
            flat = not np.linalg.det(new.matrices(node, primitive)).all()
            why = "a node with a scale of zero cannot put" if flat else "glTF's float32 cannot resolve"
            raise InputError(f"{why} the mesh where the map puts it; --lossy writes it anyway")
    uris = [image.get("uri", "data:") for image in document.tree.get("images", [])]
    facts = {"largest_miss": _largest_miss(old.document, document, motion)} if document.tree.get("animations") else {}
    return Edited(document.write, [unquote(uri) for uri in uris if not uri.startswith("data:")], facts=facts)


def _separate_instances(document: Document) -> None:
    meshes, used = document.tree.get("meshes", []), set()
    for node in (node for node in document.tree.get("nodes", []) if "mesh" in node):
        if node["mesh"] in used:
            meshes.append(copy.deepcopy(meshes[node["mesh"]]))
            node["mesh"] = len(meshes) - 1
        used.add(node["mesh"])


def _nearest_similarity(points: Floats, moved: Floats, jacobians: Floats) -> _Similarity:
    """The polar decomposition of the mean Jacobian."""
    known = jacobians[np.isfinite(jacobians).all(axis=(1, 2))]
    u, stretches, v = np.linalg.svd(completed(known).mean(axis=0) if len(known) else np.eye(3))
    sign = np.sign(np.linalg.det(u @ v))
    scale, rotation = float(sign * stretches.mean()) or 1.0, sign * u @ v
    return _Similarity(scale, rotation, moved.mean(axis=0) - scale * rotation @ points.mean(axis=0))


class _Rig:
    """Moves the nodes, the skins and the tracks of a document."""

    def __init__(
        self, document: Document, old: Pose, motion: Mover, similarity: _Similarity, points: Floats, moved: Floats
    ) -> None:
        from scipy.spatial import KDTree
        from scipy.spatial.transform import Rotation

        self.document, self.old, self.motion, self.similarity = document, old, motion, similarity
        self.vertices, self.added = KDTree(points), moved - similarity(points)
        x, y, z, w = Rotation.from_matrix(similarity.rotation).as_quat(canonical=True)
        self.turn = np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]])  # times a quaternion
        self.world = np.empty_like(old.world)

    def move(self) -> None:
        scale, rotation, _ = self.similarity
        for index, parent in self.old.parents.items():
            node = self.document.tree["nodes"][index]
            matrix = transform(node)
            matrix[:3, 3] = self._translations(parent, matrix[None, :3, 3])[0]
            if parent < 0:
                matrix[:3, :3] = rotation @ matrix[:3, :3]
            self.world[index] = matrix if parent < 0 else self.world[parent] @ matrix
            if "matrix" in node:
                node["matrix"] = matrix.T.ravel().tolist()
                continue
            node["translation"] = matrix[:3, 3].tolist()
            if parent < 0:
                node["rotation"] = (self.turn @ node.get("rotation", [0, 0, 0, 1])).clip(-1, 1).tolist()
        for skin in self.document.tree.get("skins", []):
            # The default pose stays as the similarity has it, while each joint turns about its new place.
            binds, joints = inverse_binds(self.document, skin), self.world[skin["joints"]]
            shifts = self.similarity(self.old.world[skin["joints"], :3, 3]) - joints[:, :3, 3]
            binds[:, :3, 3] = scale * binds[:, :3, 3] + turned(np.linalg.pinv(joints[:, :3, :3]), shifts)
            skin["inverseBindMatrices"] = self.document.add(binds.mT.reshape(-1, 16), target=None)
        for animation in self.document.tree.get("animations", []):
            for channel in animation["channels"]:
                self._move_track(animation["samplers"], animation["channels"], channel)

    def _translations(self, parent: int, old: Floats) -> Floats:
        """New translations under a parent for (n, 3) old ones, such that the pivot follows the map."""
        pivots = old if parent < 0 else placed(self.old.world[parent], old)
        to = self.motion.followed(pivots)
        if (outside := np.isnan(to).any(axis=1)).any():  # There a pivot goes with the nearest vertex.
            to[outside] = self.similarity(pivots[outside]) + self.added[self.vertices.query(pivots[outside])[1]]
        return to if parent < 0 else _solved(self.world[parent], self.similarity.scale * old, to)

    def _move_track(self, samplers: list[Json], channels: list[Json], channel: Json) -> None:
        target, sampler = channel["target"], samplers[channel["sampler"]]
        pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
        if pointer.startswith("/nodes/") and pointer.endswith(("translation", "rotation", "matrix")):
            raise InputError("it moves nodes through KHR_animation_pointer, which is not supported")
        parent = self.old.parents.get(target.get("node", -1))
        if parent is None or not (target["path"] == "translation" or (target["path"] == "rotation" and parent < 0)):
            return
        keys = self.document.array(sampler["output"]).astype(np.float64)
        if target["path"] == "rotation":
            keys = keys @ self.turn.T
        elif sampler.get("interpolation") == "CUBICSPLINE":
            values = self._translations(parent, keys[1::3])
            keys = self.similarity.scale * (keys @ self.similarity.rotation.T if parent < 0 else keys)
            keys[1::3] = values
        else:
            keys = self._translations(parent, keys)
        moved = sampler | {"output": self.document.add(keys, target=None)}
        if sum(other["sampler"] == channel["sampler"] for other in channels) > 1:
            channel["sampler"] = len(samplers)
            samplers.append(moved)
        samplers[channel["sampler"]] = moved


def _solved(matrices: Floats, guess: Floats, to: Floats) -> Floats:
    """The points nearest to `guess` that some transforms, which may have a scale of zero, put at `to`."""
    inverses: Array = np.linalg.pinv(matrices[..., :3, :3])
    return guess + turned(inverses, to - placed(matrices, guess))


def _move_primitive(
    old: Pose, new: Pose, node: int, primitive: Json, motion: Mover, scale: float, to: Floats, jacobians: Floats
) -> None:
    """Give a primitive the positions that put its default pose, and each morph target at weight 1, on the map."""
    document, attributes = new.document, primitive["attributes"]
    before, after = old.matrices(node, primitive), new.matrices(node, primitive)
    base, shown = document.array(attributes["POSITION"]).astype(np.float64), old.local_points(node, primitive)
    default = _solved(after, scale * shown, to)
    within = np.linalg.pinv(after[..., :3, :3]) @ jacobians @ before[..., :3, :3]
    within[~within.any(axis=(1, 2))] = scale * np.eye(3)

    def moved(local: Floats) -> Floats:
        """A point outside the map goes by the Jacobian at its vertex."""
        image = _solved(after, scale * local, motion.followed(placed(before, local)))
        return np.where(np.isnan(image), default + turned(within, local - shown), image)

    morphs = {i: target for i, target in enumerate(primitive.get("targets", [])) if "POSITION" in target}
    ends = [moved(base + document.array(target["POSITION"])) for target in morphs.values()]
    weights = old.weights(node, primitive)[list(morphs)]
    rest, blend = 1 - weights.sum(), sum(weight * end for weight, end in zip(weights, ends, strict=True))
    if abs(rest) > 0.1:
        base = (default - blend) / rest
    else:  # The targets alone make up the default pose, which then comes first.
        base = moved(base)
        miss = default - blend - rest * base
        base, ends = base + miss, [end + miss for end in ends]
    attributes["POSITION"] = document.add(base)
    for target, end in zip(morphs.values(), ends, strict=True):
        target["POSITION"] = document.add(end - base)
    _turn_directions(document, primitive, within)


def _turn_directions(document: Document, primitive: Json, jacobians: Floats) -> None:
    def turned_tangents(tangents: Array) -> Floats:
        return unit(turned(jacobians, tangents))

    attributes = primitive["attributes"]
    for name, turn in ("NORMAL", lambda n: turned_normals(n, jacobians)), ("TANGENT", turned_tangents):
        if name in attributes:
            old = document.array(attributes[name])
            new = turn(old[:, :3])
            handedness = old[:, 3:] * np.where(np.linalg.det(jacobians) < 0, -1, 1)[:, None]
            attributes[name] = document.add(np.hstack([new, handedness]))
            for morph in primitive.get("targets", []):
                if name in morph:
                    morph[name] = document.add(turn(old[:, :3] + document.array(morph[name])) - new)


def _largest_miss(old: Document, new: Document, motion: Mover) -> float:
    """How far a vertex in a key frame of the result is from where the map puts it. Those outside it do not count."""
    frames = [
        (before, after, time)
        for before, after in zip(old.tree["animations"], new.tree["animations"], strict=True)
        for time in np.unique(join([old.array(sampler["input"]) for _, _, sampler in tracks(before)])).tolist()
    ]
    largest = 0.0
    for before, after, time in frames:
        poses = Pose(old, before, time), Pose(new, after, time)
        points, moved = (join([pose.points(*part) for part in pose.parts()]) for pose in poses)
        some = slice(None, None, 1 + len(frames) * len(points) // MAX_MEASURED)
        largest = max(largest, np.nan_to_num(lengths(motion.followed(points[some]) - moved[some])).max())
    return largest
