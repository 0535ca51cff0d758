"""PLY clouds and meshes, as text or in either byte order."""

import re
from pathlib import Path

import numpy as np

from pointdg.data.readers.lines import filled_lines, read_text
from pointdg.data.readers.ply_elements import Element, Property, Values, read_binary, read_lines
from pointdg.data.readers.polygons import mesh, strip_triangles
from pointdg.data.readers.shape import Shape, check_count, check_declared_points
from pointdg.errors import UserError

BYTE_ORDERS = {b"little": "<", b"big": ">"}
C_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
END_OF_HEADER = r"\n[ \t]*end_header[ \t]*\r?(\n|\Z)"


def read(path: Path) -> Shape:
    with path.open("rb") as file:
        binary = re.search(rb"\n\s*format\s+binary_(little|big)_endian", file.read(4096))
    values = _binary_values(path.read_bytes(), BYTE_ORDERS[binary[1]]) if binary else _text_values(read_text(path))
    vertices = np.stack([values["vertex", axis][0] for axis in "xyz"], axis=1, dtype=np.float64)
    strips = [
        strip_triangles(np.column_stack([alike, np.full(len(alike), -1)]).ravel())
        for alike in values.get(("tristrips", "vertex_indices"), [])
    ]
    return mesh(vertices, values.get(("face", "vertex_indices"), []) + strips)


def _binary_values(data: bytes, order: str) -> Values:
    end = _require_end(re.search(END_OF_HEADER.encode(), data))
    return read_binary(data, end, _elements(data[:end].decode(errors="replace"), order))


def _text_values(text: str) -> Values:
    end = _require_end(re.search(END_OF_HEADER, text))
    elements = _elements(text[:end], "=")
    return read_lines(filled_lines(text[end:]), elements)


def _require_end(match: re.Match | None) -> int:
    if not match:
        raise UserError("truncated or not PLY: its header has no end_header. Export it again")
    return match.end()


def _elements(header: str, order: str) -> list[Element]:
    elements: list[Element] = []
    for keyword, *words in map(str.split, filled_lines(header.lower())):
        if keyword == "element":
            elements.append(Element(words[0], int(words[1]), []))
            check_count(elements[-1].count, "points" if words[0] == "vertex" else f"{words[0]} elements")
        elif keyword == "property":
            *kinds, name = words[1:4] if words[0] == "list" else words[:2]
            *length, kind = (np.dtype(order + np.dtype(C_TYPES.get(kind, kind)).str[1:]) for kind in kinds)
            name = "vertex_indices" if name == "vertex_index" else name
            elements[-1].properties.append(Property(name, kind, *length))
    elements = [element for element in elements if element.count > 0]
    _check_geometry({element.name: element for element in elements})
    return [element for element in elements if element.properties]


def _check_geometry(elements: dict[str, Element]) -> None:
    check_declared_points(elements["vertex"].count if "vertex" in elements else 0)
    names = {name: [each.name for each in element.properties] for name, element in elements.items()}
    if "packed_position" in names["vertex"]:
        raise UserError("it is a compressed Gaussian splat. Export it as an uncompressed PLY")
    if not set(names["vertex"]) >= set("xyz"):
        raise UserError(f"its vertices have {names['vertex']} but not x, y and z. Rename them in its header")
    for name in names.keys() & {"face", "tristrips"}:
        if "vertex_indices" not in names[name]:
            raise UserError(f"its {name} element has {names[name]} but no vertex_indices. Rename them in its header")
