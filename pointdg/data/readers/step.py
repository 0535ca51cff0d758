"""STEP parts and assemblies, meshed by Open CASCADE through cascadio. In millimetres, on the file's own axes."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from pointdg.data.readers.glb import scene_geometry
from pointdg.data.readers.glb_document import Document
from pointdg.data.readers.shape import Shape
from pointdg.errors import UserError

# Open CASCADE skips a face that it cannot mesh. Large models often have a few such slivers.
LEAST_SHARE_MESHED = 0.99
MILLIMETRES_PER_METRE = 1000

# A relative tolerance gives a watch screw and a ship the same detail. Unmerged, a primitive is one face.
# cascadio imports trimesh if it can, which takes longer than meshing most parts.
CONVERT = """
import pathlib, sys
sys.modules["trimesh"] = None
import cascadio
tolerances = dict(tol_linear=0.01, tol_relative=True, tol_angular=0.3)
glb = cascadio.load(sys.stdin.buffer.read(), merge_primitives=False, use_parallel=False, **tolerances)
pathlib.Path(sys.argv[1]).write_bytes(glb)
"""


def read(path: Path) -> Shape:
    data = path.read_bytes()
    if b"END-ISO-10303-21" not in data:
        raise UserError("truncated or not STEP: it does not end with END-ISO-10303-21. Export it again")
    if b"\0" in data.rstrip(b"\0"):
        raise UserError("damaged: there are zero bytes in its text. Export it again")
    converted = _to_glb(data)
    document = Document(converted) if converted else None
    meshed = sum(len(mesh["primitives"]) for mesh in document.json.get("meshes", ())) if document else 0
    declared = len(re.findall(rb"=\s*(?:ADVANCED_FACE|FACE_SURFACE)\s*\(", data))
    if meshed < LEAST_SHARE_MESHED * declared:
        raise UserError(f"only {meshed:,} of its {declared:,} faces could be meshed. Export it again, or as STL")
    if not document or not meshed:
        raise UserError("it holds no surfaces. If its parts are in other files, export the assembly as one")
    vertices, faces = scene_geometry(document)
    return Shape(vertices * MILLIMETRES_PER_METRE, faces, unit="mm")


def _to_glb(data: bytes) -> bytes:
    """In a process of its own, because Open CASCADE prints to stdout, and crashes on some damaged files."""
    if not find_spec("cascadio"):
        raise ModuleNotFoundError(name="cascadio")
    with TemporaryDirectory() as folder:
        output = Path(folder, "part.glb")
        ended = subprocess.run([sys.executable, "-P", "-c", CONVERT, output], input=data, capture_output=True)
        if ended.returncode:
            last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2][:160]
            cause = last_words or f"status {ended.returncode}"
            raise UserError(f"Open CASCADE failed on it ({cause}), so it may be damaged. Export it again, or as STL")
        return output.read_bytes()
