"""A binary glTF file's JSON, and the arrays that its accessors describe."""

import base64
import json
from typing import Any

import numpy as np

from pointdg.data.readers.shape import check_complete, check_count
from pointdg.errors import UserError

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}

Json = dict[str, Any]


class Document:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"glTF") or data[4:8] != b"\2\0\0\0":
            raise UserError("not a GLB file of glTF 2. Export it again as binary glTF")
        declared = int.from_bytes(data[8:12], "little")
        check_complete(min(len(data), declared), declared, "bytes")
        end_of_json = 20 + int.from_bytes(data[12:16], "little")
        self.json: Json = json.loads(data[20:end_of_json])
        self._chunk = memoryview(data)[end_of_json + 8 :]
        self._buffers: dict[int, memoryview] = {}

    def array(self, index: int) -> np.ndarray:
        """An accessor's (count, width) values, with its sparse changes made and normalised integers scaled."""
        accessor = self.json["accessors"][index]
        kind, shape = np.dtype(COMPONENTS[accessor["componentType"]]), (accessor["count"], WIDTHS[accessor["type"]])
        check_count(*((shape[0] // 3, "triangles") if shape[1] == 1 else (shape[0], "points")))
        values = self._view(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            rows = self._view(
                sparse["indices"], np.dtype(COMPONENTS[sparse["indices"]["componentType"]]), (sparse["count"], 1)
            )
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], kind, (sparse["count"], shape[1]))
        if accessor.get("normalized") and kind.kind != "f":
            return np.maximum(values / np.iinfo(kind).max, -1)
        return values

    def _view(self, reference: Json, kind: np.dtype, shape: tuple[int, int]) -> np.ndarray:
        view = self.json["bufferViews"][reference["bufferView"]]
        data = self._buffer(view["buffer"])[view.get("byteOffset", 0) :][: view["byteLength"]]
        stride = view.get("byteStride") or shape[1] * kind.itemsize
        return np.ndarray(shape, kind, data, reference.get("byteOffset", 0), (stride, kind.itemsize))

    def _buffer(self, index: int) -> memoryview:
        uri = self.json["buffers"][index].get("uri")
        if uri is None:
            return self._chunk
        if not uri.startswith("data:"):
            raise UserError(f"its geometry is in another file, {uri[:60]!r}. Export it as one GLB")
        if index not in self._buffers:
            self._buffers[index] = memoryview(base64.b64decode(uri.partition(",")[2]))
        return self._buffers[index]
