"""The default scene of a binary glTF file, as a viewer shows it before any animation."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pointdg.data.readers.glb_document import Document, Json
from pointdg.data.readers.polygons import check_indices, fan_triangles, strip_triangles
from pointdg.data.readers.poses import moved, pose_matrices
from pointdg.data.readers.shape import Shape, check_count
from pointdg.errors import UserError

# Converters that copy coordinates into a GLB as they are, instead of turning them to glTF's metres and y-up.
COPYING_EXPORTERS = re.compile("trimesh|open3d|assimp|open asset import|vcglib|pygltflib|^$", re.IGNORECASE)
READ_OR_HARMLESS = re.compile(
    "mesh_gpu_instancing|mesh_quantization|node_visibility|material|texture|technique|light|animation|xmp|_RTC"
)
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read(path: Path) -> Shape:
    document = Document(path.read_bytes())
    copied = COPYING_EXPORTERS.search(document.json["asset"].get("generator", ""))
    return Shape(*scene_geometry(document)) if copied else Shape(*scene_geometry(document), up="y", unit="m")


def scene_geometry(document: Document) -> tuple[np.ndarray, np.ndarray | None]:
    """The vertices and triangles of all the surfaces, each in its place; or all the points if there is no surface."""
    _check_extensions(document.json)
    placed = [
        (node, primitive, poses)
        for node, poses in _shown_meshes(document)
        for primitive in document.json["meshes"][node["mesh"]]["primitives"]
        if "POSITION" in primitive["attributes"]
    ]
    surfaces = [part for part in placed if part[1].get("mode", TRIANGLES) >= TRIANGLES]
    parts = surfaces or [part for part in placed if part[1]["mode"] == POINTS]
    if not parts:
        raise UserError("it holds no faces and no points")
    _check_size(document, parts)
    vertices, faces, start = [], [], 0
    for node, primitive, poses in parts:
        points = _deformed(document, node, primitive)
        indices = document.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
        check_indices(indices, len(points))
        if surfaces:
            starts = start + len(points) * np.arange(len(poses))
            faces.append((_triangles(indices, primitive.get("mode")) + starts[:, None, None]).reshape(-1, 3))
        vertices.append(moved(points if surfaces else points[indices], poses))
        start += len(vertices[-1])
    return np.concatenate(vertices), np.concatenate(faces) if faces else None


def _check_extensions(tree: Json) -> None:
    for name in tree.get("extensionsRequired", ()):
        if "compression" in name and "texture" not in name:
            raise UserError("its geometry is compressed. Export it without Draco or meshopt compression")
        if not READ_OR_HARMLESS.search(name):
            raise UserError(f"it needs the glTF extension {name!r}, which is not read. Export it without")


def _check_size(document: Document, parts: list[tuple[Json, Json, np.ndarray]]) -> None:
    """Before any is made, as a small file can place one mesh a million times."""
    accessors, points, triangles = document.json["accessors"], 0, 0
    for _, primitive, poses in parts:
        position = primitive["attributes"]["POSITION"]
        corners = accessors[primitive.get("indices", position)]["count"]
        points += len(poses) * accessors[position]["count"]
        triangles += len(poses) * (corners // 3 if primitive.get("mode", TRIANGLES) == TRIANGLES else corners)
    check_count(points)
    check_count(triangles, "triangles")


def _shown_meshes(document: Document) -> Iterator[tuple[Json, np.ndarray]]:
    """Each node that shows a mesh, with the (n, 4, 4) poses of its instances."""
    nodes = document.json.get("nodes") or [{"mesh": index} for index in range(len(document.json.get("meshes", ())))]
    for index, pose in _descend(nodes, _scene_roots(document.json, nodes), hidden=False):
        node = nodes[index]
        if "mesh" not in node:
            continue
        if "skin" in node:  # The joints alone place a skinned mesh.
            pose = np.eye(4)
        instances = node.get("extensions", {}).get("EXT_mesh_gpu_instancing", {}).get("attributes", {})
        if instances:
            given = {name.lower(): document.array(index) for name, index in instances.items() if name.lower() in REST}
            pose = pose @ pose_matrices(*(REST | given).values())
        yield node, pose.reshape(-1, 4, 4)


def _scene_roots(tree: Json, nodes: list[Json]) -> list[int]:
    scenes = [scene.get("nodes", []) for scene in tree.get("scenes", ())]
    if "scene" in tree and scenes:
        return scenes[tree["scene"]]
    filled = list(filter(None, scenes))
    if len(filled) > 1:
        raise UserError(f"it has {len(filled)} scenes and names none as its default. Export one scene")
    return filled[0] if filled else _parentless(nodes)


def _parentless(nodes: list[Json]) -> list[int]:
    return sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))


def _descend(nodes: list[Json], roots: list[int], hidden: bool) -> Iterator[tuple[int, np.ndarray]]:
    """The roots and the nodes below them, each with its pose in the scene."""
    pending, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
    while pending:
        index, pose = pending.pop()
        node = nodes[index]
        if index in seen:
            raise UserError(f"damaged: its node {index} has two parents. Export it again")
        seen.add(index)
        if not hidden and not node.get("extensions", {}).get("KHR_node_visibility", {}).get("visible", True):
            continue
        if "matrix" in node:
            pose = pose @ np.reshape(node["matrix"], (4, 4)).T
        elif node.keys() & REST:
            pose = pose @ pose_matrices(*(node.get(name, rest) for name, rest in REST.items()))
        yield index, pose
        pending += [(child, pose) for child in reversed(node.get("children", ()))]


def _deformed(document: Document, node: Json, primitive: Json) -> np.ndarray:
    """A primitive's vertices under its default morph weights and its skin."""
    attributes = primitive["attributes"]
    points = document.array(attributes["POSITION"]).astype(np.float64)
    weights = node.get("weights", document.json["meshes"][node["mesh"]].get("weights", ()))
    for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
        if weight and "POSITION" in target:
            points += float(weight) * document.array(target["POSITION"])
    if "skin" not in node or "JOINTS_0" not in attributes:
        return points
    joint_poses = _joint_poses(document, document.json["skins"][node["skin"]])
    skinned = np.zeros_like(points)
    for name in (name for name in attributes if name.startswith("JOINTS_")):
        joints, shares = document.array(attributes[name]), document.array(attributes[name.replace("JOINTS", "WEIGHTS")])
        for joint, share in zip(joints.T, shares.T, strict=True):
            turned = np.einsum("nij,nj->ni", joint_poses[joint, :3, :3], points)
            skinned += share[:, None] * (turned + joint_poses[joint, :3, 3])
    return skinned


def _joint_poses(document: Document, skin: Json) -> np.ndarray:
    nodes = document.json["nodes"]
    in_scene = dict(_descend(nodes, _parentless(nodes), hidden=True))
    poses = np.array([in_scene[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return poses
    return poses @ document.array(skin["inverseBindMatrices"])[: len(poses)].reshape(-1, 4, 4).swapaxes(1, 2)


def _triangles(indices: np.ndarray, mode: int | None) -> np.ndarray:
    if mode == STRIP:
        return strip_triangles(indices)
    return fan_triangles(indices[None]) if mode == FAN else indices.reshape(-1, 3)
