"""One split of one domain, as arrays."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Clouds:
    """`points` is (n, num_points, 3) float32, normalised, and usually a read-only map of the cache file."""

    points: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    names: tuple[str, ...]
    fingerprint: str

    def __len__(self) -> int:
        return len(self.labels)
