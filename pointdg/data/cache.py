"""One file for each domain, split and settings: the clouds, mapped into memory, then their index and its checksum."""

import glob
import hashlib
import io
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock

from pointdg.data.clouds import Clouds
from pointdg.data.prepare import Prepared
from pointdg.errors import UserError
from pointdg.files import atomic_path

# Raise it whenever the same files would give other clouds.
FORMAT_VERSION = 2
_FOOTER_BYTES = 12


@dataclass(frozen=True)
class Content:
    """What to store. `blocks` yields the objects in order, a few at a time, stacked. Each has the `shape`."""

    classes: Sequence[str]
    names: Sequence[str]
    labels: Sequence[int]
    shape: tuple[int, ...]
    blocks: Iterable[Prepared]


def cached(path: Path, stamp: str, make: Callable[[], Content]) -> Clouds:
    """The clouds in `path`, first replaced by `make()` unless they were stored under this `stamp` and are intact."""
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
                with atomic_path(path) as scratch, scratch.open("wb") as file:
                    _write(file, stamp, make())
                clouds = _read(path, stamp)
        if clouds is None:
            raise OSError("it does not read back as written")
    except OSError as error:
        raise UserError(
            f"Cannot write the cache file {path} ({error}). Free some space, or set POINTDG_CACHE to another folder."
        ) from error
    return clouds


def remove_partial_files(path: Path) -> None:
    """Delete what killed writers of `path` left. The caller holds its lock."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        leftover.unlink(missing_ok=True)


def short_hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _write(file: BinaryIO, stamp: str, content: Content) -> None:
    labels = np.asarray(content.labels, "<i8")
    shape = (len(labels), *content.shape)
    digest = hashlib.sha256(json.dumps([shape, list(content.classes)]).encode() + labels.tobytes())
    signatures, checksums = [], list[int]()
    for clouds, block_signatures in content.blocks:
        file.write(clouds.data)
        digest.update(clouds.data)
        signatures.append(block_signatures)
        checksums += map(zlib.crc32, clouds)
    # JSON, because file names need not be valid UTF-8.
    about = json.dumps([stamp, shape, list(content.classes), list(content.names), digest.hexdigest()[:16]])
    index = io.BytesIO()
    np.savez(
        index,
        about=np.frombuffer(about.encode(), np.uint8),
        labels=labels,
        signatures=np.concatenate(signatures, dtype=np.float32),
        checksums=np.array(checksums, "<u4"),
    )
    file.write(index.getvalue() + index.tell().to_bytes(8) + zlib.crc32(index.getvalue()).to_bytes(4))


def _read(path: Path, stamp: str) -> Clouds | None:
    try:
        # One handle serves both the index and the map, so a concurrent refresh cannot come between them.
        with path.open("rb") as file:
            end = file.seek(-_FOOTER_BYTES, io.SEEK_END)
            size, checksum = int.from_bytes(file.read(8)), int.from_bytes(file.read(4))
            file.seek(end - min(size, end))
            stored = file.read(min(size, end))
            if not stored or zlib.crc32(stored) != checksum:
                return None
            index = dict(np.load(io.BytesIO(stored)))
            stored_stamp, shape, classes, names, fingerprint = json.loads(index.pop("about").tobytes())
            if stored_stamp != stamp:
                return None
            points = np.memmap(file, "<f4", "r", 0, tuple(shape))
    except (OSError, ValueError):
        return None
    if [*map(zlib.crc32, np.asarray(points))] != index["checksums"].tolist():
        return None
    index |= {"groups": np.arange(len(names)), "sides": np.full(len(names), ""), "in_test": np.zeros(len(names), bool)}
    index["readings"], first = (points, points[:, 0]) if points.ndim == 4 else (None, points)
    return Clouds(first, classes=tuple(classes), names=tuple(names), fingerprint=fingerprint, **index)
