"""HDF5 files in ModelNet's style: many clouds under `data`, and their classes under `label`."""

from pathlib import Path

import h5py
import numpy as np

from pointdg.data.readers.arrays import POINT_KEYS, coordinates
from pointdg.data.readers.shape import check_count
from pointdg.errors import UserError


class Stack(h5py.File):
    """An open file, read a row at a time. A plain N × 3 dataset counts as one row."""

    def __init__(self, path: str | Path) -> None:
        if Path(path).stat().st_size == 0:
            raise UserError("the file is empty")
        # Compressed chunks often span hundreds of rows, and each should be unpacked once.
        super().__init__(path, "r", rdcc_nbytes=128 << 20)
        found = [self[key] for key in ("data", *POINT_KEYS) if isinstance(self.get(key), h5py.Dataset)]
        if not found or found[0].ndim not in (2, 3) or not found[0].size:
            keys = list(self)
            self.close()
            raise UserError(f"expected a dataset 'data' of n × N × 3 points; its keys are {keys}")
        self._points = found[0]
        self.rows = len(self._points) if self._points.ndim == 3 else 1

    def cloud(self, row: int) -> np.ndarray:
        check_count(max(self._points.shape[-2:]))
        return coordinates(self._points[row] if self._points.ndim == 3 else self._points[()])

    def labels(self) -> list[int] | None:
        stored = self.get("label", self.get("labels"))
        if stored is None:
            return None
        if stored.size != self.rows:
            raise UserError(f"it has {self.rows} objects but labels of shape {stored.shape}")
        labels = np.ravel(stored[()])
        if labels.dtype.kind not in "fiu" or not np.array_equal(labels, np.abs(np.rint(labels))):
            raise UserError("its labels must be whole numbers, counted from 0")
        return [int(label) for label in labels]
