"""The groups of objects that a run draws its batches from: the source, its sub-domains, or it and a target."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from pointdg.classifier import load
from pointdg.data import splits
from pointdg.data.batches import Objects
from pointdg.experiment.config import Config, compose
from pointdg.experiment.domains import TrainingData, open_benchmark
from pointdg.experiment.fitting import build_trainer, fit
from pointdg.experiment.identity import checkpoint_digest, training_id
from pointdg.experiment.scoring import outputs
from pointdg.files import atomic_path
from pointdg.runs import BEST, LAST
from pointdg.specs import digest, locate


def training_groups(config: Config, data: TrainingData) -> list[Objects]:
    settings, objects = config["data"], data.train
    if settings["subset"]["by"]:
        objects = objects[assign(config, data, objects, **settings["subset"]) == 0]
    if data.target:
        return [objects, data.target]
    if not locate(config["method"]).uses_subdomains:
        return [objects]
    if settings["split"]["by"] is None and len(data.sources) > 1:
        parts = objects.origins
    else:
        parts = assign(config, data, objects, settings["split"]["by"] or "random", settings["split"]["count"])
    return [objects[parts == part] for part in np.unique(parts)]


def assign(config: Config, data: TrainingData, objects: Objects, by: str, count: int) -> np.ndarray:
    """Each object's part. All but the random split are cached."""
    if by == "random":
        return splits.split_classwise(objects.labels, count, config["seed"], splits.at_random)
    cache = open_benchmark(config).cache_dir / "splits"
    teacher = None if by == "geometric" else config["data"]["split_checkpoint"] or _train_teacher(config, data, cache)
    fingerprints = [clouds.fingerprint for clouds in objects.domains]
    key = digest(fingerprints, objects.rows.tolist(), count, config["seed"], checkpoint_digest(teacher))
    path = cache / f"{by}-{key}.npy"
    if not path.exists():
        print(f"Splitting {len(objects)} objects into {count} parts ({by}).")
        divide = splits.by_geometry(objects) if teacher is None else _by_model(config, objects, by, teacher)
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.save(file, splits.split_classwise(objects.labels, count, config["seed"], divide))
    return np.load(path)


def _by_model(config: Config, objects: Objects, by: str, teacher: Path) -> splits.Divide:
    device = build_trainer(config).strategy.root_device
    model = load(teacher, device, trust=not config["data"]["split_checkpoint"]).model
    if by == "entropy":
        return splits.by_entropy(outputs(model, objects, device))
    return splits.by_clusters(outputs(model.features, objects, device).numpy())


def _train_teacher(config: Config, data: TrainingData, cache: Path) -> Path:
    """A source-only model with this run's network, optimiser and seed, which all runs like it share."""
    plain = compose(["method=source_only"])
    config = {
        **config,
        **{key: plain[key] for key in ("method", "model", "target", "init_from", "track_targets", "plateau")},
        "selection": "source_val" if data.validation else "last",
        "data": {**config["data"], **{key: plain["data"][key] for key in ("split", "subset")}},
        "trainer": {**config["trainer"], "devices": 1},
    }
    data = replace(data, target=None)
    folder = cache / f"source_only-{training_id(config, data)}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "done").exists():
            print("Training the source-only model that the split needs.")
            fit(config, data, [data.train], folder, tracked={})
            (folder / "done").touch()
            (folder / LAST).unlink()
    return folder / BEST
