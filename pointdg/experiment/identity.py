"""A run is known by what decides its results: its resolved config and its data, wherever they are kept."""

import hashlib
from pathlib import Path
from typing import Any

from pointdg.checkpoint import Checkpoint
from pointdg.experiment.config import Config
from pointdg.experiment.domains import TrainingData
from pointdg.specs import digest


def decisive_settings(config: Config) -> Config:
    """The config less paths and logging. A checkpoint stands for its weights."""

    def without(settings: Config, *names: str) -> Config:
        return {name: value for name, value in settings.items() if name not in names}

    return without(config, "output_dir", "logger", "choices") | {
        "init_from": checkpoint_digest(config["init_from"]),
        "data": without(config["data"], "root", "cache_dir")
        | {"split_checkpoint": checkpoint_digest(config["data"]["split_checkpoint"])},
        "trainer": without(config["trainer"], "enable_progress_bar"),
    }


def training_id(config: Config, data: TrainingData) -> str:
    return digest(_same_numbers_alike(decisive_settings(config)), data.fingerprint)


def checkpoint_digest(path: str | Path | None) -> str | None:
    if path is None:
        return None
    weights = hashlib.sha256()
    for tensor in Checkpoint.read(path).state_dict.values():
        weights.update(tensor.numpy().tobytes())
    return weights.hexdigest()[:16]


def _same_numbers_alike(value: Any) -> Any:
    """A weight of 1 and one of 1.0 make the same run. A limit of 1 batch and of 1.0 of them don't."""
    if isinstance(value, dict):
        return {k: v if k.startswith("limit_") else _same_numbers_alike(v) for k, v in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
