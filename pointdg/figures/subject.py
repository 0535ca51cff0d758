"""What a figure is of: a data set and, for most figures, a trained model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor

from pointdg import ops
from pointdg.config.compose import Composer
from pointdg.config.data import open_benchmark
from pointdg.config.overrides import key_of
from pointdg.config.schema import Config
from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.held_out import TestSet, load_test_sets
from pointdg.errors import UserError, require_choice
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import Answers, Classifier
from pointdg.inference.evaluation import read_as_trained
from pointdg.inference.scoring import answers_for, as_read, outputs, seen_by
from pointdg.models.parts import PartClassifier
from pointdg.models.pooled import PooledClassifier
from pointdg.runs import CONFIG, current_config
from pointdg.specs import locate, nested_specs
from pointdg.training.devices import devices

_HOMES = {
    "benchmark": "pointdg.data.benchmarks.",
    "augment": "pointdg.transforms.",
    "model": "pointdg.models.",
    "head": "pointdg.models.",
    "backbone": "pointdg.backbones.",
}


@dataclass
class Subject:
    """`limit` is the most objects to take from a domain. `only_domains` and `only_classes` may be empty, for all."""

    name: str
    config: Config
    checkpoint: Checkpoint | None
    limit: int
    only_domains: Sequence[str] = ()
    only_classes: Sequence[str] = ()
    trust: bool = False

    @functools.cached_property
    def benchmark(self) -> Benchmark:
        benchmark = open_benchmark(self.config)
        if self.checkpoint:
            read_as_trained(benchmark, self.only_domains or benchmark.domains, self.checkpoint.preprocessing)
        return benchmark

    @functools.cached_property
    def device(self) -> torch.device:
        return devices(self.config)[0]

    @functools.cached_property
    def classifier(self) -> Classifier:
        if self.checkpoint is None:
            raise UserError("This figure needs a model. Name a run's folder or its best.ckpt.")
        return Classifier(self.checkpoint, self.trust).to(self.device)

    @property
    def model(self) -> PooledClassifier:
        return self.classifier.model

    @functools.cached_property
    def sources(self) -> list[str]:
        named = self.config["data"]["sources"] or (self.checkpoint.training["sources"] if self.checkpoint else [])
        return [source for source in named if source in self.benchmark.domains]

    @functools.cached_property
    def domains(self) -> list[str]:
        """The sources come first."""
        for domain in self.only_domains:
            require_choice("domain", domain, self.benchmark.domains)
        return [*self.only_domains] or [*self.sources, *filter(self._has_classes, self.benchmark.targets(self.sources))]

    def _has_classes(self, domain: str) -> bool:
        """A model that rejects may have a domain of nothing but other objects."""
        if not (self.checkpoint and self.classifier.rejects):
            return True
        clouds = self.benchmark.load(domain, self._split(domain, "test"), self.sources)
        return bool((Objects.of([clouds], self.checkpoint.classes).labels != UNLABELLED).any())

    @functools.cached_property
    def classes(self) -> list[str]:
        if self.checkpoint:
            return self.checkpoint.classes
        loaded = (self.benchmark.load(domain, self._split(domain, "test"), self.sources) for domain in self.domains)
        return sorted({name for clouds in loaded for name in clouds.classes})

    def _split(self, domain: str, wanted: str) -> str:
        return wanted if self.benchmark.has_split(domain, wanted) else {"test": "train", "train": "test"}[wanted]

    def objects(self, domain: str, split: str | None = None) -> Objects:
        """All of a split: by default the one that a run scores, and the other if the domain has only that."""
        asked, scored = self.config["data"]["target_split"], dict[str, TestSet]()
        if self.checkpoint and not split:
            scored, _ = load_test_sets(
                self.benchmark, [domain], asked, seen_by(self.checkpoint), self.classes, self.sources
            )
        split = self._split(domain, split or (asked if domain not in self.sources else None) or "test")
        clouds = scored[domain].clouds if scored else self.benchmark.load(domain, split, self.sources)
        objects = Objects.of([clouds], self.classes)
        for name in self.only_classes:
            require_choice("class", name, self.classes)
        wanted = [self.classes.index(name) for name in self.only_classes]
        objects = objects[np.isin(objects.labels, wanted) if wanted else objects.labels != UNLABELLED]
        if not objects:
            raise UserError(f"{domain} has no objects of these classes. Choose other domains with --domains.")
        return as_read(objects, self.answers(objects)) if self.checkpoint and clouds.readings is not None else objects

    def sample(self, objects: Objects) -> Objects:
        """At most `limit`, shared among the classes as evenly as they allow, and the same every time."""
        order = np.random.default_rng(0).permutation(len(objects))
        rank = np.empty(len(objects), int)
        for label in np.unique(objects.labels):
            members = order[objects.labels[order] == label]
            rank[members] = np.arange(len(members))
        return objects[np.sort(np.argsort(rank, kind="stable")[: self.limit])]

    def shape_features(self, objects: Objects) -> np.ndarray:
        """(objects, 1, width): what the classifier's head sees."""
        return outputs(self.model.features, objects, self.device).numpy()[:, None]

    def part_features(self, objects: Objects, count: int, size: int) -> np.ndarray:
        """(objects, count, width): the backbone's features, pooled over the points nearest to each of `count`."""

        def pooled(points: Tensor) -> Tensor:
            centres = ops.gather_rows(points, ops.farthest_points(points, min(count, points.shape[1])))
            return self.model.backbone(points, ops.nearest_mask(centres, points, max(1, size))).pooled

        return outputs(pooled, objects, self.device).numpy()

    def own_part_features(self, objects: Objects) -> np.ndarray:
        """A part-based model's aligned parts. For any other, eight parts of a quarter of the points."""
        if isinstance(model := self.model, PartClassifier):
            return outputs(lambda points: model.parts(points).features, objects, self.device).numpy()
        return self.part_features(objects, 8, objects.num_points // 4)

    def answers(self, objects: Objects) -> Answers:
        return answers_for(self.classifier, objects)


def load_subject(
    path: str | None, overrides: Sequence[str], compose: Composer, trust: bool = False
) -> tuple[str, Config, Checkpoint | None]:
    """A subject's name, config and checkpoint. The data is the run's own, but for what `overrides` change."""
    if path is None:
        config = compose(overrides)
        return config["choices"]["benchmark"], config, None
    checkpoint = Checkpoint.read(path)
    folder = run_folder(path)
    keys = [*map(key_of, overrides)]
    if "benchmark" in keys:
        config = compose(overrides)
    elif (folder / CONFIG).is_file():
        config = _changed(_stored(folder / CONFIG, trust), overrides, keys, compose)
    else:
        raise UserError(f"{path} has no {CONFIG} beside it. Name the data too, as in benchmark=folder data.root=DIR.")
    stored = checkpoint.preprocessing
    config["data"].update({"num_points": stored["num_points"], "align": stored["align"]})
    config["data"].update(
        {"keep_scale": stored["keep_scale"] or None, "remove_background": stored["remove_background"] or None}
    )
    return folder.name if Path(path).is_dir() or Path(path).stem == "best" else Path(path).stem, config, checkpoint


def run_folder(path: str) -> Path:
    place = Path(path).expanduser().absolute()
    return place if place.is_dir() else place.parent


def _stored(path: Path, trust: bool) -> Config:
    """The file may have come with someone else's checkpoint, so it gets no more trust than that."""
    try:
        config: Any = current_config(yaml.safe_load(path.read_bytes()))
        specs = [(spec, home) for key, home in _HOMES.items() for spec in nested_specs(config[key])]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not a run's config. Name the data, as in benchmark=folder data.root=DIR."
        ) from error
    for spec, home in [] if trust else specs:
        own = str(spec["_target_"]).startswith(home)
        if not (own and isinstance(target := locate(spec), type) and target.__module__.startswith(home)):
            raise UserError(f"{path} runs {spec['_target_']}, which is not pointdg's. If you trust it, pass --trust.")
    try:
        devices(config)
    except UserError:  # It was trained on another machine.
        config["trainer"] |= {"accelerator": "auto", "devices": 1}
    return config


def _changed(stored: Any, overrides: Sequence[str], keys: Sequence[str], compose: Composer) -> Config:
    if not overrides:
        return stored
    given: Any = compose([f"benchmark={stored['choices']['benchmark']}", *overrides])
    for key in keys:
        *parents, name = {"source": "data.sources"}.get(key, key).split(".")
        old, new = (functools.reduce(lambda node, part: node.setdefault(part, {}), parents, c) for c in (stored, given))
        old[name] = new.get(name)
    return stored
