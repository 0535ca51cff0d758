"""Composes each set of overrides once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pointdg.experiment.config import Config, resolved, unresolved


class Composer:
    def __init__(self, config_dir: str | Path | None = None) -> None:
        self.config_dir = config_dir
        self._templates: dict[frozenset[str], Config] = {}

    def __call__(self, overrides: Mapping[str, str], **top_level: Any) -> Config:
        key = frozenset(overrides.values())
        if key not in self._templates:
            self._templates[key] = unresolved([*overrides.values()], self.config_dir)
        return resolved(self._templates[key] | top_level)
