"""HDF5 files in ModelNet's style: many clouds under `data`, and their classes under `label`."""

import math
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from pointdg.data.readers.arrays import POINT_KEYS, coordinates
from pointdg.data.readers.columns import parse_columns
from pointdg.data.readers.shape import check_count
from pointdg.data.readers.unnamed import MAX_COLUMNS
from pointdg.errors import UserError


class Stack(h5py.File):
    """An open file, read a row at a time. A plain N × 3 dataset counts as one row."""

    def __init__(self, path: str | Path) -> None:
        if Path(path).stat().st_size == 0:
            raise UserError("the file is empty")
        # Compressed chunks often span hundreds of rows, and each should be unpacked once.
        # Many network file systems have no locks, and reading needs none.
        super().__init__(path, "r", rdcc_nbytes=128 << 20, locking=False)
        found = [self[key] for key in ("data", *POINT_KEYS) if isinstance(self.get(key), h5py.Dataset)]
        if not found or not found[0].ndim or not found[0].size:
            keys = list(self)
            self.close()
            raise UserError(f"expected a dataset 'data' of n × N × 3 points; its keys are {keys}")
        self._points = found[0]
        self._is_stacked = self._points.ndim > (1 if self._points.dtype.names else 2)
        self.rows = len(self._points) if self._is_stacked else 1

    def cloud(self, row: int, columns: Sequence[str | int] | None = None) -> np.ndarray:
        """One object's (N, 3) points, found as in an NPY file."""
        shape = self._points.shape[self._is_stacked :]
        check_count(max(*shape, math.prod(shape) // MAX_COLUMNS))
        return coordinates(self._points[row if self._is_stacked else ()], parse_columns(columns))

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
