"""Procedural furniture in two CAD styles and as scans, for trying things out without a download."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pointdg.data.benchmark import Benchmark, require_count
from pointdg.data.benchmarks.furniture import DESIGNS, generate
from pointdg.data.cache import Content, cached
from pointdg.data.clouds import Clouds
from pointdg.data.prepare import Prepared

# Raise it whenever the furniture changes.
VERSION = "2"
BLOCK_OBJECTS = 64


class Toy(Benchmark):
    """The same objects on every run, generated from no files.

    Args:
        train_per_class: The training objects of each class in each domain.
        test_per_class: The test objects of each.
        **settings: Those of `Benchmark`.

    Example:
        clouds = Toy(num_points=1024).load("scan", "test")
    """

    published = True

    def __init__(self, *, train_per_class: int = 64, test_per_class: int = 32, **settings: Any) -> None:
        super().__init__(**settings)
        self.per_class = {"train": train_per_class, "test": test_per_class}
        for split, count in self.per_class.items():
            require_count(f"{split}_per_class", count, least=1)

    @property
    def domains(self) -> list[str]:
        return ["cad_boxy", "cad_round", "scan"]

    @property
    def default_source(self) -> str:
        return self.domains[0]

    def load(self, domain: str, split: str, sources: Sequence[str] = ()) -> Clouds:
        self.check(domain, split)
        count = self.per_class[split]
        names = [f"{domain}/{design}/{split}#{row}" for design in DESIGNS for row in range(count)]
        labels = [label for label in range(len(DESIGNS)) for _ in range(count)]
        content = Content(tuple(DESIGNS), names, labels, (self.num_points, 3), self._blocks(domain, split))
        return cached(self._cache_file(domain, split, count), VERSION, lambda: content)

    def _blocks(self, domain: str, split: str) -> Iterator[Prepared]:
        count = self.per_class[split]
        for design in DESIGNS:
            random = np.random.default_rng(zlib.crc32(f"{domain}/{design}/{split}".encode()))
            for start in range(0, count, BLOCK_OBJECTS):
                clouds = generate(design, domain, min(BLOCK_OBJECTS, count - start), self.num_points, random)
                prepared = [self.preparation_of(domain).of_points(cloud, self.up_of(domain)) for cloud in clouds]
                yield Prepared(*map(np.stack, zip(*prepared, strict=True)))
