"""Loads what a run trains on and, apart from that, what it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.clouds import Clouds
from pointdg.data.splits import hold_out
from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import Config
from pointdg.specs import build, digest


@dataclass(frozen=True)
class TrainingData:
    """`target` is there for adaptation only, and has no labels."""

    sources: list[str]
    classes: list[str]
    train: Objects
    validation: Objects
    target: Objects | None

    @property
    def fingerprint(self) -> str:
        domains = self.train.domains + (self.target.domains if self.target else ())
        return digest([clouds.fingerprint for clouds in domains])


@dataclass(frozen=True)
class TestSet:
    """A domain's objects of the model's classes. `clouds` also holds any others."""

    split: str
    clouds: Clouds
    objects: Objects


def open_benchmark(config: Config) -> Benchmark:
    settings = ("root", "cache_dir", "num_points", "align", "up")
    return build(config["benchmark"], **{name: config["data"][name] for name in settings})


def source_names(config: Config, benchmark: Benchmark) -> list[str]:
    named = config["data"]["sources"] or benchmark.default_source
    return sorted({str(name) for name in (named if isinstance(named, list) else [named])})


def load_training_data(config: Config, benchmark: Benchmark) -> TrainingData:
    sources = source_names(config, benchmark)
    domains = [benchmark.load(source, "train", sources) for source in sources]
    classes = sorted({clouds.classes[label] for clouds in domains for label in np.unique(clouds.labels)})
    if len(classes) < 2:
        raise UserError(f"Training needs at least two classes, and {' and '.join(sources)} has only {classes[0]}.")
    objects = Objects.of(domains, classes)
    held = hold_out(objects.labels * len(sources) + objects.origins, config["data"]["val_fraction"], config["seed"])
    if config["data"]["val_fraction"] and not held.any():
        raise UserError("No class has two training objects, so none can validate. Add more objects.")

    target = None
    if config["target"] is not None:
        require_choice("target", config["target"], benchmark.targets(sources))
        clouds = benchmark.load(config["target"], "train", sources)
        target = Objects.of([replace(clouds, labels=np.zeros(len(clouds), np.int64), classes=("",))], classes)
    return TrainingData(sources, classes, objects[~held], objects[held], target)


def load_test_sets(
    benchmark: Benchmark, sources: Sequence[str], targets: Sequence[str], target_split: str, classes: Sequence[str]
) -> tuple[dict[str, TestSet], dict[str, str]]:
    """The sets to score by domain, and the reason for each domain that can't be."""
    sets, unscored = {}, {}
    for domain in [*sources, *targets]:
        split = "test" if domain in sources else target_split
        if not benchmark.has_split(domain, split):
            unscored[domain] = f"it has no {split} split" + ("" if domain in sources else "; try data.target_split=all")
            continue
        clouds = benchmark.load(domain, split, sources)
        objects = Objects.of([clouds], classes)
        if known := objects[objects.labels != UNLABELLED]:
            sets[domain] = TestSet(split, clouds, known)
        else:
            unscored[domain] = f"its classes ({', '.join(clouds.classes)}) are none of the model's"
    return sets, unscored
