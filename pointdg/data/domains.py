"""Loads what a run trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.clouds import OWN_SCANS, Clouds, class_key
from pointdg.data.copies import SIGNATURE_SIZE, same_objects
from pointdg.data.splits import hold_out
from pointdg.data.units import radii_of
from pointdg.errors import UserError, require_choice
from pointdg.specs import digest


@dataclass(frozen=True)
class Seen:
    """What a model has been shown: the `sources`, all `domains`, and the signatures of the objects themselves.

    `grouped` marks the labelled ones that were one of several files of their object. A checkpoint of format 1 has
    no signatures, and is not `complete`.
    """

    sources: list[str]
    domains: list[str]
    labelled: np.ndarray
    grouped: np.ndarray
    unlabelled: np.ndarray
    complete: bool = True

    def after(self, earlier: "Seen") -> "Seen":
        """For a model that started from another's weights."""
        return replace(
            self,
            domains=sorted({*self.domains, *earlier.domains}),
            labelled=np.concatenate([self.labelled, earlier.labelled]),
            grouped=np.concatenate([self.grouped, earlier.grouped]),
            unlabelled=np.concatenate([self.unlabelled, earlier.unlabelled]),
        )


@dataclass(frozen=True)
class TrainingData:
    """`target` and `scans` are there for adaptation only. The first has no labels, and the second may have some.

    `dense` holds the domains of `train` with more points.
    """

    classes: list[str]
    train: Objects
    validation: Objects
    target: Objects | None
    seen: Seen
    dense: tuple[Clouds, ...] = ()
    scans: Objects | None = None

    def densely(self, objects: Objects) -> Objects:
        """Training objects, with all the points that there are of them."""
        return replace(objects, domains=self.dense) if self.dense else objects

    def with_scans(self, scans: Objects) -> "TrainingData":
        signatures, known = scans.column("signatures"), scans.labels != UNLABELLED
        shown = Seen([], [OWN_SCANS], signatures[known], np.zeros(known.sum(), bool), signatures[~known])
        return replace(self, scans=scans, seen=self.seen.after(shown))

    @cached_property
    def radii(self) -> list[float]:
        """The typical one of each class."""
        found = np.concatenate([radii_of(chunk.points().numpy()) for chunk in self.train.chunks(256)])
        return [round(float(np.median(found[self.train.labels == label])), 6) for label in range(len(self.classes))]

    @property
    def sources(self) -> list[str]:
        return self.seen.sources

    @property
    def fingerprint(self) -> str:
        """Without `dense`, which is of the same files, so that runs with and without it share a table."""
        domains = [clouds for each in (self.train, self.target, self.scans) if each for clouds in each.domains]
        return digest([clouds.fingerprint for clouds in domains])


def training_split(benchmark: Benchmark, source: str, sources: Sequence[str], draw_tests: bool = True) -> Clouds:
    """Without `draw_tests`, only the objects that the files themselves name as tests are left out."""
    clouds = benchmark.load(source, "train", sources)
    if draw_tests or "all" not in benchmark.splits:
        return clouds
    clouds = benchmark.load(source, "all", sources)
    return clouds.where(~np.isin(clouds.groups, clouds.groups[clouds.sides == "test"]) | ~clouds.in_test)


def load_training_data(
    benchmark: Benchmark,
    sources: list[str],
    val_fraction: float,
    seed: int,
    target: str | None = None,
    draw_tests: bool = True,
) -> TrainingData:
    domains = [training_split(benchmark, source, sources, draw_tests) for source in sources]
    spellings: dict[str, str] = {}
    for clouds in domains:
        spellings = {class_key(clouds.classes[label]): clouds.classes[label] for label in clouds.labels} | spellings
    classes = sorted(spellings.values())
    if len(classes) < 2:
        raise UserError(f"Training needs at least two classes, and {' and '.join(sources)} has only {classes[0]}.")
    objects = Objects.of(domains, classes)
    signatures, things = objects.column("signatures"), objects.origins + len(domains) * objects.column("groups")
    groups = (
        np.arange(len(objects)) if benchmark.published else same_objects([[str(thing)] for thing in things], signatures)
    )
    held = (objects.column("sides") == "val") & bool(val_fraction)
    if not held.any() or held.all():
        held = hold_out(objects.labels * len(sources) + objects.origins, groups, val_fraction, seed)
    if val_fraction and not held.any():
        raise UserError(
            "No class has two training objects, so none can validate. Add more objects, or with one mesh a class use "
            "recipe=parts. Copies count as one, and so do a subfolder's files, unless benchmark.subfolders=collections."
        )

    unlabelled, unlabelled_signatures = None, np.empty((0, SIGNATURE_SIZE), np.float32)
    if target is not None:
        require_choice("target", target, benchmark.targets(sources))
        clouds = benchmark.load(target, "train" if benchmark.has_split(target, "train") else "test", sources)
        unlabelled = Objects.of([replace(clouds, labels=np.zeros(len(clouds), np.int64), classes=("",))], classes)
        unlabelled_signatures = clouds.signatures
    domain_names = sorted({*sources, *([target] if target else [])})
    seen = Seen(sources, domain_names, signatures, np.bincount(groups)[groups] > 1, unlabelled_signatures)
    return TrainingData(classes, objects[~held], objects[held], unlabelled, seen)
