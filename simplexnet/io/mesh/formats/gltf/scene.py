"""glTF 2.0, as .gltf or .glb."""

from pathlib import Path

import numpy as np

from simplexnet._base.arrays import unit
from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet.io.mesh.connectivity import chain, in_sequence, sized
from simplexnet.io.mesh.fields import COLOR, as_fractions, color_of, normals_of
from simplexnet.io.mesh.formats.gltf.document import INDICES, Document, Json
from simplexnet.io.mesh.formats.gltf.pose import Pose
from simplexnet.io.mesh.pieces import merged
from simplexnet.io.mesh.raw import RawMesh, raw_mesh
from simplexnet.topology.source import Block

_POINTS, _LINES, _LOOP, _POLYLINE, _TRIANGLES, _STRIP, _FAN = range(7)
_MODES = {"vertex": _POINTS, "line": _LINES, "triangle": _TRIANGLES}
_NOT_READ = {
    "TEXCOORD_0": "texture coordinates",
    "NORMAL": "normals",
    "TANGENT": "tangents",
    "COLOR_1": "further colours",
}


def read(path: Path) -> RawMesh:
    """Every instance of every mesh in the default scene and pose, in world coordinates and not yet welded."""
    pose, pieces = Pose(document := Document.read(path)), []
    if not (parts := pose.parts()):
        raise InputError("its scene has no mesh")
    left_out = [
        what for what in ("materials", "animations", "skins", "cameras", "extensions") if document.tree.get(what)
    ]
    left_out += ["its other scenes"] * (len(document.tree.get("scenes", ())) > 1)
    left_out += ["its tree of nodes"] * (len(pose.nodes) > 1)
    for node, primitive in parts:
        attributes, points = primitive["attributes"], pose.points(node, primitive)
        indices = document.array(primitive["indices"]) if "indices" in primitive else np.arange(len(points))
        kind, nodes = _elements(indices.ravel(), primitive.get("mode", _TRIANGLES))
        if np.linalg.det(pose.world[node]) < 0:  # A mirrored instance is wound the other way.
            nodes = nodes[:, ::-1]
        fields = {name: document.array(i) for name, i in attributes.items() if name.startswith("_")}
        if "COLOR_0" in attributes:
            fields[COLOR] = document.array(attributes["COLOR_0"])
        more = [what for name, what in _NOT_READ.items() if name in attributes]
        more += ["morph targets"] * ("targets" in primitive)
        pieces.append(raw_mesh(points, in_sequence([Block(kind, nodes)]), fields, None, left_out + more))
    return merged(pieces)._replace(polygons=True)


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
        {"attributes": attributes, "mode": _MODES[kind], "indices": document.add(nodes.reshape(-1, 1), INDICES)}
        for kind, nodes in mesh.blocks
    ]
    document.tree["meshes"] = [{"primitives": primitives or [{"attributes": attributes, "mode": _POINTS}]}]
    document.write(path)


def _elements(indices: Array, mode: int) -> Block:
    if mode in (_POINTS, _LINES, _TRIANGLES):
        return sized("polygon", indices.reshape(-1, list(_MODES.values()).index(mode) + 1))
    if mode == _FAN:
        rim = chain(indices[None, 1:], 2).nodes
        return Block("triangle", np.column_stack([np.full(len(rim), indices[0]), rim]))
    path = np.append(indices, indices[0]) if mode == _LOOP else indices
    return chain(path[None], {_LOOP: 2, _POLYLINE: 2, _STRIP: 3}[mode])
