"""STEP parts and assemblies, meshed by Open CASCADE through cascadio. In millimetres, on the file's own axes."""

import re
from pathlib import Path

import cascadio

from pointdg.data.readers.glb import scene_geometry
from pointdg.data.readers.glb_document import Document
from pointdg.data.readers.native import contained
from pointdg.data.readers.shape import Shape
from pointdg.errors import UserError

# Open CASCADE skips a face that it cannot mesh. Large models often have a few such slivers.
LEAST_SHARE_MESHED = 0.99
MILLIMETRES_PER_METRE = 1000


def read(path: Path) -> Shape:
    data = path.read_bytes()
    with contained():
        # A relative tolerance gives a watch screw and a ship the same detail. Unmerged, a primitive is one face.
        converted = cascadio.load(
            data, tol_linear=0.01, tol_relative=True, tol_angular=0.3, merge_primitives=False, use_parallel=False
        )
    if not converted and b"END-ISO-10303-21" not in data:
        raise UserError("truncated or not STEP: it does not end with END-ISO-10303-21. Export it again")
    document = Document(converted) if converted else None
    meshed = sum(len(mesh["primitives"]) for mesh in document.json.get("meshes", ())) if document else 0
    declared = len(re.findall(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE)\s*\(", data))
    if meshed < LEAST_SHARE_MESHED * declared:
        raise UserError(f"only {meshed:,} of its {declared:,} faces could be meshed. Export it again, or as STL")
    if not document or not meshed:
        raise UserError("it holds no surfaces. If its parts are in other files, export the assembly as one")
    vertices, faces = scene_geometry(document)
    return Shape(vertices * MILLIMETRES_PER_METRE, faces)
