"""The one definition of "the same settings": those that decide a run's weights, and those that decide its scores."""

import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from pointdg.config.schema import Config

# By dotted name. A setting that is null is absent.
Settings = dict[str, str | int | float | bool]

_SHOWING = ("enable_progress_bar", "enable_model_summary", "enable_checkpointing", "log_every_n_steps", "profiler")
_INCIDENTAL = (
    *("output_dir", "logger", "choices", "calibration", "data.cache_dir"),
    *(f"trainer.{name}" for name in (*_SHOWING, "logger", "default_root_dir")),
)
# They say where the clouds come from. To training, the clouds themselves are all that matters.
_READING = (
    *("benchmark", "data.root", "data.up", "data.clean", "data.columns", "data.target_split"),
    *("data.scans", "data.scans_up", "data.scans_columns", "data.units", "data.scans_units"),
)


@functools.cache
def within(key: str, *groups: str) -> bool:
    return any(key == group or key.startswith(f"{group}.") for group in groups)


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping):
            yield from flattened(value, f"{key}.")
        elif isinstance(value, list) or (key.startswith("trainer.limit_") and isinstance(value, float)):
            yield key, json.dumps(value, separators=(",", ":"))  # A limit of 1.0 is not one of 1.
        elif value is not None:
            yield key, int(value) if isinstance(value, float) and value.is_integer() else value


def is_incidental(key: str) -> bool:
    return within(key, *_INCIDENTAL)


def training_settings(config: Config) -> Settings:
    return {key: value for key, value in flattened(config) if not within(key, *_INCIDENTAL, *_READING)}


def reading_settings(config: Config) -> Settings:
    return {key: value for key, value in flattened(config) if within(key, *_READING)}


def differing(ours: Settings, theirs: Settings) -> list[str]:
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]


def written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
