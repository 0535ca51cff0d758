"""OFF, OBJ, STL, PLY and GLB, through trimesh. A file with no faces is a cloud."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from pointdg.data.readers.shape import Shape, check_complete, check_count
from pointdg.data.readers.text import open_text
from pointdg.errors import UserError

# Converters that copy coordinates into a GLB as they are, instead of turning them to glTF's y-up.
COPYING_EXPORTERS = re.compile("trimesh|open3d|assimp|open asset import|vcglib|pygltflib|^$", re.IGNORECASE)


def read(path: Path) -> Shape:
    readers = {".off": _read_off, ".obj": _read_obj, ".stl": _read_stl, ".ply": _read_ply, ".glb": _read_glb}
    return readers[path.suffix.lower()](path)


def _read_off(path: Path) -> Shape:
    text = _plain_text(path)
    # Some of ModelNet's files have no line break between OFF and the counts.
    header = re.match(rb"[A-Z]*OFF\s*(\d+) (\d+).*\n", text)
    if not header:
        raise UserError("it does not start with OFF and the counts of vertices and faces. Export it again")
    vertices, faces = map(int, header.groups())
    lines = text[header.end() :].splitlines()
    check_complete(min(len(lines), vertices + faces), vertices + faces, "vertices and faces")
    last = lines[vertices + faces - 1].split() if faces else None
    if last:
        check_complete(min(len(last) - 1, int(last[0])), int(last[0]), "corners in its last face")
    return _merged(_load(text, "off"))


def _read_obj(path: Path) -> Shape:
    text = _plain_text(path)
    if re.search(rb"^[vf]( \S+){0,2}$", text, re.MULTILINE):
        raise UserError("truncated or damaged: a vertex or a face has fewer than three values. Export it again")
    # Geometry alone, so that materials and texture seams cannot reorder the faces.
    lines = b"\n".join(re.findall(rb"^[vf] .*", text.replace(b"\\\n", b" "), re.MULTILINE))
    return _merged(_load(_absolute_indices(re.sub(rb"/\S*", b"", lines)) + b"\n", "obj"))


def _absolute_indices(text: bytes) -> bytes:
    """A negative index counts back from the vertices so far; trimesh would count from the file's last."""
    if b"\nf -" not in text:
        return text
    lines, seen = text.split(b"\n"), 0
    for number, line in enumerate(lines):
        if line.startswith(b"v"):
            seen += 1
        else:
            indices = [int(word) for word in line.split()[1:]]
            lines[number] = b"f" + b"".join(b" %d" % (i if i > 0 else seen + 1 + i) for i in indices)
    return b"\n".join(lines)


def _read_stl(path: Path) -> Shape:
    data = path.read_bytes()
    is_binary = len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if not is_binary:
        data = _plain_text(path, comment=r"^\s*#.*").lower()
        if not data.rstrip().rpartition(b"\n")[2].startswith(b"endsolid"):
            raise UserError("truncated or not STL: its length is wrong and it has no final endsolid. Export it again")
    return _merged(_load(data, "stl"))


def _read_ply(path: Path) -> Shape:
    data = path.read_bytes()
    if not re.match(rb"ply\s+format binary", data):
        # Declared as float, georeferenced coordinates would lose digits that the text has.
        data = re.sub(rb"property float(32)? ", b"property double ", _plain_text(path))
    header, end, body = data.partition(b"end_header")
    if not end:
        raise UserError("truncated or not PLY: its header has no end_header. Export it again")
    header = re.sub(rb"^(comment|obj_info).*\n", b"", header, flags=re.MULTILINE)
    counts = {name: int(count) for name, count in re.findall(rb"element (\S+) (\d+)", header)}
    check_count(counts.get(b"vertex", 0))
    if b"format ascii" in header:
        check_complete(body.count(b"\n") - 1, sum(counts.values()), "vertices and faces")
    return _merged(_load(header + end + body, "ply", fix_texture=False))


def _read_glb(path: Path) -> Shape:
    data = path.read_bytes()
    if not data.startswith(b"glTF"):
        raise UserError("not a GLB file. Export it again as binary glTF")
    declared = int.from_bytes(data[8:12], "little")
    check_complete(min(len(data), declared), declared, "bytes")
    document = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    if any("compression" in name for name in document.get("extensionsRequired", ())):
        raise UserError("its geometry is compressed. Export it without Draco or meshopt compression")
    copied = COPYING_EXPORTERS.search(document["asset"].get("generator", ""))
    return _merged(_load(data, "glb"), up=None if copied else "y")


def _plain_text(path: Path, comment: str = "#.*") -> bytes:
    """The file without comments, blank lines or extra spaces, which trimesh's parsers can trip over."""
    pattern = re.compile(comment)
    with open_text(path) as file:
        lines = (" ".join((pattern.sub("", line) if "#" in line else line).split()) for line in file)
        return "".join(f"{line}\n" for line in lines if line).encode()


def _load(data: bytes, kind: str, **options: Any) -> trimesh.Scene:
    # From bytes, so that no file that this one refers to is ever opened.
    return trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True, **options)


def _merged(scene: trimesh.Scene, up: str | None = None) -> Shape:
    """All the meshes of a scene, each in its place; or all its clouds if it has no mesh."""
    placed = [(scene.geometry[name], pose) for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    meshes = [(part, pose) for part, pose in placed if len(getattr(part, "faces", ()))]
    parts = meshes or [(part, pose) for part, pose in placed if not hasattr(part, "entities")]
    if not parts:
        raise UserError("it holds no faces and no points")
    starts = np.cumsum([0, *(len(part.vertices) for part, _ in parts)])
    check_count(max(starts[-1], sum(len(part.faces) for part, _ in meshes)))
    vertices = np.concatenate([np.asarray(part.vertices) @ pose[:3, :3].T + pose[:3, 3] for part, pose in parts])
    faces = [np.asarray(part.faces) + start for (part, _), start in zip(meshes, starts, strict=False)]
    return Shape(vertices, np.concatenate(faces) if faces else None, up)
