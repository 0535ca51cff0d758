"""OFF meshes, with or without colours and normals."""

import re
from pathlib import Path

from pointdg.data.readers.lines import counted_lists, filled_lines, leading_points, read_text, without_comments
from pointdg.data.readers.polygons import mesh
from pointdg.data.readers.shape import Shape, check_complete, check_count, check_declared_points
from pointdg.errors import UserError

# Some of ModelNet's files have no line break between OFF and the counts.
HEADER = re.compile(r"\s*[A-Z]*OFF\s*(\d+)[ \t]+(\d+).*")


def read(path: Path) -> Shape:
    text = without_comments(read_text(path))
    header = HEADER.match(text)
    if not header:
        raise UserError("it does not start with OFF and the counts of vertices and faces. Export it again")
    vertices, faces = map(int, header.groups())
    check_declared_points(vertices)
    check_count(faces, "faces")
    lines = filled_lines(text[header.end() :])
    check_complete(min(len(lines), vertices + faces), vertices + faces, "vertices and faces")
    return mesh(leading_points(lines[:vertices]), counted_lists(lines[vertices : vertices + faces]))
