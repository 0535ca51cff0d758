"""What a figure is of: a data set and, for most figures, a trained model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from torch import Tensor

from pointdg import ops
from pointdg.checkpoint import Checkpoint
from pointdg.classifier import default_device
from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import Config, compose
from pointdg.experiment.domains import open_benchmark
from pointdg.experiment.scoring import outputs
from pointdg.models.parts import PartClassifier
from pointdg.models.pooled import PooledClassifier
from pointdg.runs import CONFIG
from pointdg.specs import locate, nested_specs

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
        return open_benchmark(self.config)

    @functools.cached_property
    def model(self) -> PooledClassifier:
        if self.checkpoint is None:
            raise UserError("This figure needs a model. Name a run's folder or its best.ckpt.")
        return self.checkpoint.network(self.trust).to(default_device())

    @functools.cached_property
    def sources(self) -> list[str]:
        named = self.config["data"]["sources"] or (self.checkpoint.training["sources"] if self.checkpoint else [])
        return [source for source in named if source in self.benchmark.domains]

    @functools.cached_property
    def domains(self) -> list[str]:
        """The sources come first."""
        for domain in self.only_domains:
            require_choice("domain", domain, self.benchmark.domains)
        return [*self.only_domains] or [*self.sources, *self.benchmark.targets(self.sources)]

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
        split = split or ("test" if domain in self.sources else self.config["data"]["target_split"])
        objects = Objects.of([self.benchmark.load(domain, self._split(domain, split), self.sources)], self.classes)
        for name in self.only_classes:
            require_choice("class", name, self.classes)
        wanted = [self.classes.index(name) for name in self.only_classes]
        objects = objects[np.isin(objects.labels, wanted) if wanted else objects.labels != UNLABELLED]
        if not objects:
            raise UserError(f"{domain} has no objects of these classes. Choose other domains with --domains.")
        return objects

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
        return outputs(self.model.features, objects, default_device()).numpy()[:, None]

    def part_features(self, objects: Objects, count: int, size: int) -> np.ndarray:
        """(objects, count, width): the backbone's features, pooled over the points nearest to each of `count`."""

        def pooled(points: Tensor) -> Tensor:
            centres = ops.gather_rows(points, ops.farthest_points(points, min(count, points.shape[1])))
            return self.model.backbone(points, ops.nearest_mask(centres, points, max(1, size))).pooled

        return outputs(pooled, objects, default_device()).numpy()

    def own_part_features(self, objects: Objects) -> np.ndarray:
        """A part-based model's aligned parts. For any other, eight parts of a quarter of the points."""
        if isinstance(model := self.model, PartClassifier):
            return outputs(lambda points: model.parts(points).features, objects, default_device()).numpy()
        return self.part_features(objects, 8, objects.num_points // 4)

    def logits(self, objects: Objects) -> Tensor:
        return outputs(self.model, objects, default_device())


def load_subject(
    path: str | None, overrides: Sequence[str], config_dir: str | None, trust: bool = False
) -> tuple[str, Config, Checkpoint | None]:
    """A subject's name, config and checkpoint. The data is the run's own, but for what `overrides` change."""
    if path is None:
        config = compose(overrides, config_dir)
        return config["choices"]["benchmark"], config, None
    checkpoint = Checkpoint.read(path)
    folder = run_folder(path)
    keys = [override.partition("=")[0].lstrip("+") for override in overrides]
    if "benchmark" in keys:
        config = compose(overrides, config_dir)
    elif (folder / CONFIG).is_file():
        config = _changed(_stored(folder / CONFIG, trust), overrides, keys, config_dir)
    else:
        raise UserError(f"{path} has no {CONFIG} beside it. Name the data too, as in benchmark=folder data.root=DIR.")
    config["data"] |= checkpoint.preprocessing
    return folder.name if Path(path).is_dir() or Path(path).stem == "best" else Path(path).stem, config, checkpoint


def run_folder(path: str) -> Path:
    place = Path(path).expanduser().absolute()
    return place if place.is_dir() else place.parent


def _stored(path: Path, trust: bool) -> Config:
    """The file may have come with someone else's checkpoint, so it gets no more trust than that."""
    try:
        config = yaml.safe_load(path.read_bytes())
        specs = [(spec, home) for key, home in _HOMES.items() for spec in nested_specs(config[key])]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not a run's config. Name the data, as in benchmark=folder data.root=DIR."
        ) from error
    for spec, home in [] if trust else specs:
        own = str(spec["_target_"]).startswith(home)
        if not (own and isinstance(target := locate(spec), type) and target.__module__.startswith(home)):
            raise UserError(f"{path} runs {spec['_target_']}, which is not pointdg's. If you trust it, pass --trust.")
    return config


def _changed(stored: Config, overrides: Sequence[str], keys: Sequence[str], config_dir: str | None) -> Config:
    if not overrides:
        return stored
    given = compose([f"benchmark={stored['choices']['benchmark']}", *overrides], config_dir)
    for key in keys:
        *parents, name = {"source": "data.sources"}.get(key, key).split(".")
        old, new = (functools.reduce(lambda node, part: node.setdefault(part, {}), parents, c) for c in (stored, given))
        old[name] = new.get(name)
    return stored
