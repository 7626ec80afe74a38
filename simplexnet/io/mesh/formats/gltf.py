"""glTF 2.0, as .gltf or .glb."""

import copy
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array, Floats
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.fields import COLOR, as_fractions, color_of, normals_of
from simplexnet.io.mesh.formats.gltf_document import Document, Json
from simplexnet.io.mesh.raw import Edited, Mover, RawMesh, chain, in_sequence, join, merged, raw_mesh, sized
from simplexnet.maps.normals import completed, turned_normals
from simplexnet.topology.source import Block

_POINTS, _LINES, _LOOP, _POLYLINE, _TRIANGLES, _STRIP, _FAN = range(7)
_MODES = {"vertex": _POINTS, "line": _LINES, "triangle": _TRIANGLES}

# Instancing lets a small file stand for any number of vertices.
MAX_VERTICES = 200_000_000


def read(path: Path) -> RawMesh:
    """Every instance of every mesh in the default scene, in world coordinates and not yet welded."""
    document = Document.read(path)
    left_out = [what for what in ("materials", "animations", "skins") if document.tree.get(what)]
    pieces = []
    for node, world in _instances(document):
        for primitive in _primitives(document, node):
            attributes = primitive["attributes"]
            points = _positions(document, primitive, world)
            indices = document.array(primitive["indices"]) if "indices" in primitive else np.arange(len(points))
            kind, nodes = _elements(indices.ravel(), primitive.get("mode", _TRIANGLES))
            if np.linalg.det(world) < 0:  # A mirrored instance is wound the other way.
                nodes = nodes[:, ::-1]
            fields = {name: document.array(i) for name, i in attributes.items() if name.startswith("_")}
            if "COLOR_0" in attributes:
                fields[COLOR] = document.array(attributes["COLOR_0"])
            textured = ["texture coordinates"] * ("TEXCOORD_0" in attributes)
            pieces.append(raw_mesh(points, in_sequence([Block(kind, nodes)]), fields, None, left_out + textured))
    return merged(pieces)


def write(mesh: RawMesh, path: Path) -> None:
    """Write one mesh in float32, which is all that glTF has."""
    tree: Json = {"asset": {"version": "2.0", "generator": "simplexnet"}, "scene": 0}
    document = Document(tree | {"scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}]}, [])
    attributes = {"POSITION": document.add(mesh.points)}
    if (normals := normals_of(mesh.point_data)) is not None:
        attributes["NORMAL"] = document.add(unit(normals))
    if (color := color_of(mesh.point_data)) is not None:
        attributes["COLOR_0"] = document.add(as_fractions(color))
    for name, field in mesh.point_data.items():
        if name.startswith("_") and field[0].size <= 4:
            attributes[name] = document.add(field.reshape(len(field), -1))
    primitives = [
        {"attributes": attributes, "mode": _MODES[kind], "indices": document.add(nodes.reshape(-1, 1), True)}
        for kind, nodes in mesh.blocks
    ]
    document.tree["meshes"] = [{"primitives": primitives or [{"attributes": attributes, "mode": _POINTS}]}]
    document.write(path)


def rewrite(source: Path, motion: Mover) -> Edited:
    """The file with its positions, normals, tangents and morph targets moved.

    Nodes keep their transforms. A mesh with several instances becomes several meshes.
    """
    document = Document.read(source)
    meshes, used, parts = document.tree.get("meshes", []), set(), []
    for node, world in _instances(document):
        if node["mesh"] in used:
            meshes.append(copy.deepcopy(meshes[node["mesh"]]))
            node["mesh"] = len(meshes) - 1
        used.add(node["mesh"])
        if np.linalg.det(world) == 0:
            raise InputError("one of its nodes has a scale of zero, so its vertices cannot be moved")
        parts += [(primitive, world) for primitive in _primitives(document, node)]
    stored = [_positions(document, primitive, world) for primitive, world in parts]
    points, cuts = join(stored), np.cumsum([len(part) for part in stored])[:-1]
    moved, jacobians = motion.moved(points), completed(motion.jacobians(points))
    extent = np.ptp(moved, axis=0).max()
    for (primitive, world), new, jacobian in zip(parts, np.split(moved, cuts), np.split(jacobians, cuts), strict=True):
        linear, inverse = world[:3, :3], np.linalg.inv(world[:3, :3])
        local = (new - world[:3, 3]) @ inverse.T
        with np.errstate(over="ignore", invalid="ignore"):
            resolved = np.abs((local.astype(np.float32) - local) @ linear.T).max() <= 1e-5 * extent
        if not resolved and not motion.lossy:
            raise InputError("glTF's float32 cannot resolve the mesh where the map puts it; --lossy writes it anyway")
        primitive["attributes"]["POSITION"] = document.add(local)
        _turn_directions(document, primitive, inverse @ jacobian @ linear)
    uris = [image.get("uri", "data:") for image in document.tree.get("images", [])]
    return Edited(document.write, [unquote(uri) for uri in uris if not uri.startswith("data:")])


def _turn_directions(document: Document, primitive: Json, jacobians: Floats) -> None:
    def carried(vectors: Array) -> Floats:
        return np.einsum("nij,nj->ni", jacobians, vectors)

    def turned_tangents(tangents: Array) -> Floats:
        return unit(carried(tangents))

    attributes = primitive["attributes"]
    for morph in primitive.get("targets", []):
        if "POSITION" in morph:
            morph["POSITION"] = document.add(carried(document.array(morph["POSITION"])))
    for name, turn in ("NORMAL", lambda n: turned_normals(n, jacobians)), ("TANGENT", turned_tangents):
        if name in attributes:
            old = document.array(attributes[name])
            new = turn(old[:, :3])
            handedness = old[:, 3:] * np.where(np.linalg.det(jacobians) < 0, -1, 1)[:, None]
            attributes[name] = document.add(np.hstack([new, handedness]))
            for morph in primitive.get("targets", []):
                if name in morph:
                    morph[name] = document.add(turn(old[:, :3] + document.array(morph[name])) - new)


def _instances(document: Document) -> list[tuple[Json, Floats]]:
    instances = list(document.instances())
    positions = [p["attributes"]["POSITION"] for node, _ in instances for p in _primitives(document, node)]
    if not positions:
        raise InputError("its scene has no mesh")
    if (count := sum(document.tree["accessors"][index]["count"] for index in positions)) > MAX_VERTICES:
        raise InputError(f"its instances have {count:,} vertices, over the limit of {MAX_VERTICES:,}")
    return instances


def _primitives(document: Document, node: Json) -> list[Json]:
    return [p for p in document.tree["meshes"][node["mesh"]]["primitives"] if "POSITION" in p["attributes"]]


def _positions(document: Document, primitive: Json, world: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        return document.array(primitive["attributes"]["POSITION"]) @ world[:3, :3].T + world[:3, 3]


def _elements(indices: Array, mode: int) -> Block:
    if mode in (_POINTS, _LINES, _TRIANGLES):
        return sized("polygon", indices.reshape(-1, list(_MODES.values()).index(mode) + 1))
    if mode == _FAN:
        rim = chain(indices[None, 1:], 2).nodes
        return Block("triangle", np.column_stack([np.full(len(rim), indices[0]), rim]))
    path = np.append(indices, indices[0]) if mode == _LOOP else indices
    return chain(path[None], {_LOOP: 2, _POLYLINE: 2, _STRIP: 3}[mode])
