"""One HDF5 file for each domain, split and settings, mapped into memory."""

import glob
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from filelock import FileLock

from pointdg.data.clouds import Clouds
from pointdg.errors import UserError
from pointdg.files import atomic_path

# Raise it whenever the same files would give other clouds.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Content:
    """What to store. `blocks` yields the clouds in order, a few at a time."""

    classes: Sequence[str]
    names: Sequence[str]
    labels: Sequence[int]
    num_points: int
    blocks: Iterable[np.ndarray]


def cached(path: Path, stamp: str, make: Callable[[], Content]) -> Clouds:
    """The clouds in `path`, first replaced by `make()` unless they were stored under this `stamp`."""
    stamp = f"{FORMAT_VERSION}:{stamp}"
    clouds = _read(path, stamp)
    if clouds is not None:
        return clouds
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            clouds = _read(path, stamp)
            if clouds is None:
                remove_partial_files(path)
                with atomic_path(path) as scratch:
                    _write(scratch, stamp, make())
                clouds = _read(path, stamp)
    except OSError as error:
        raise UserError(
            f"Cannot write the cache file {path} ({error}). Free some space, or set POINTDG_CACHE to another folder."
        ) from error
    assert clouds is not None
    return clouds


def remove_partial_files(path: Path) -> None:
    """Delete what killed writers of `path` left. The caller holds its lock."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        leftover.unlink(missing_ok=True)


def short_hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _write(path: Path, stamp: str, content: Content) -> None:
    labels = np.asarray(content.labels, "<i8")
    shape = (len(labels), content.num_points, 3)
    digest = hashlib.sha256(json.dumps([shape, list(content.classes)]).encode() + labels.tobytes())
    with h5py.File(path, "w", locking=False) as file:
        points = file.create_dataset("points", shape, "<f4", fill_time="never")
        start = 0
        for block in content.blocks:
            points[start : start + len(block)] = block
            digest.update(block.tobytes())
            start += len(block)
        assert start == len(labels)
        file["labels"] = labels
        # JSON, because file names need not be valid UTF-8.
        file["classes"] = json.dumps(list(content.classes))
        file["names"] = json.dumps(list(content.names))
        file.attrs.update(stamp=stamp, fingerprint=digest.hexdigest()[:16])


def _read(path: Path, stamp: str) -> Clouds | None:
    try:
        # One handle serves both the index and the map, so a concurrent refresh cannot come between them.
        with path.open("rb") as handle, h5py.File(handle) as file:
            if file.attrs["stamp"] != stamp:
                return None
            points = file["points"]
            return Clouds(
                points=np.memmap(handle, "<f4", "r", points.id.get_offset(), points.shape),
                labels=file["labels"][()],
                classes=tuple(json.loads(file["classes"][()])),
                names=tuple(json.loads(file["names"][()])),
                fingerprint=file.attrs["fingerprint"],
            )
    except (OSError, KeyError, ValueError):
        return None
