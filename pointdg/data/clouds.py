"""Objects of one domain, as arrays."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

# Stands for the user's own scans among the domains that a model has seen. No folder has this name.
OWN_SCANS = "own/scans"
_NONE = partial(np.empty, 0)


def class_key(name: str) -> str:
    """Equal for spellings of one class, such as "Night stand" and "night_stand"."""
    return re.sub(r"(?<=\S)[\s_-]+(?=\S)", " ", unicodedata.normalize("NFC", name).casefold().strip())


@dataclass(frozen=True)
class Clouds:
    """`stored` is (m, num_points, 3) float32, usually a read-only map of the cache. These objects are its `rows`.

    The arrays have an entry for each object. `groups` are equal for files of one thing, which no drawn split may
    part. `sides` is the split that the files name: train, val, test or "". `notes` tell of files that were left out.
    `readings` (m, guesses, num_points, 3) are there if backgrounds were removed. `stored` then has the first of each.
    """

    stored: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    names: tuple[str, ...]
    fingerprint: str
    rows: np.ndarray | None = None
    signatures: np.ndarray = field(default_factory=_NONE)
    checksums: np.ndarray = field(default_factory=_NONE)
    groups: np.ndarray = field(default_factory=_NONE)
    sides: np.ndarray = field(default_factory=_NONE)
    in_test: np.ndarray = field(default_factory=_NONE)
    notes: tuple[str, ...] = ()
    readings: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def points(self) -> np.ndarray:
        """(n, num_points, 3), as prepared and read-only."""
        points = self.read(slice(None))
        points.flags.writeable = False
        return points

    def read(self, chosen: np.ndarray | slice) -> np.ndarray:
        return self.stored[chosen if self.rows is None else self.rows[chosen]]

    def in_split(self, split: str) -> np.ndarray:
        return {"train": ~self.in_test, "test": self.in_test, "all": np.ones(len(self), bool)}[split]

    def where(self, kept: np.ndarray) -> "Clouds":
        """The marked objects, under a fingerprint that the others have no part in."""
        rows = np.flatnonzero(kept)
        columns = ("labels", "signatures", "checksums", "groups", "sides", "in_test")
        part = replace(
            self,
            names=tuple(self.names[row] for row in rows),
            rows=rows if self.rows is None else self.rows[rows],
            **{name: getattr(self, name)[rows] for name in columns},
        )
        described = [self.stored.shape[1], [self.classes[label] for label in part.labels]]
        arrays = part.checksums, np.unique(part.groups, return_inverse=True)[1].astype("<i8"), part.sides == "val"
        digest = hashlib.sha256(json.dumps(described).encode() + b"".join(array.tobytes() for array in arrays))
        return replace(part, fingerprint=digest.hexdigest()[:16])
