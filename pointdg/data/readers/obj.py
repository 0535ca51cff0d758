"""The vertices and polygons of a Wavefront OBJ. No file that it refers to is opened."""

import re
from pathlib import Path

import numpy as np

from pointdg.data.readers.lines import integer_lists, leading_points, read_text, rows_by_length, without_comments
from pointdg.data.readers.polygons import mesh
from pointdg.data.readers.shape import Shape, check_count, check_declared_points
from pointdg.errors import UserError


def read(path: Path) -> Shape:
    text = "\n" + without_comments(read_text(path)).replace("\\\n", " ")
    vertices, faces = _statements("v", text), _statements("f", text)
    free_form = _statements("surf" if faces else "(?:surf|curv)", text) if "cstype" in text else None
    if free_form:
        raise UserError("it holds free-form (NURBS) geometry. Export it as a polygon mesh, or as STEP")
    if re.fullmatch(r"\s*[vf](\s+\S+){0,2}\s*", text[text.rindex("\n") :]):
        raise UserError("truncated: its last vertex or face has fewer than three values. Export it again")
    check_declared_points(len(vertices))
    check_count(len(faces), "faces")
    return mesh(leading_points(vertices), _polygons(faces, text) if faces else [])


def _statements(keyword: str, text: str) -> list[str]:
    return re.findall(rf"\n[ \t]*{keyword}[ \t]+(\S.*)", text)


def _polygons(faces: list[str], text: str) -> list[np.ndarray]:
    faces = re.sub(r"/\S*", "", "\n".join(faces)).split("\n")
    corners = np.array([len(face.split()) for face in faces])
    polygons = integer_lists(faces, corners)
    if all(alike.min() >= 0 for alike in polygons):
        return [alike - 1 for alike in polygons]
    # A negative index counts back from the vertices so far.
    is_vertex = np.array(re.findall(r"\n[ \t]*([vf])[ \t]+\S", text)) == "v"
    so_far = np.cumsum(is_vertex)[~is_vertex, None]
    return [
        np.where(alike < 0, alike + so_far[rows], alike - 1)
        for alike, (_, rows) in zip(polygons, rows_by_length(corners), strict=True)
    ]
