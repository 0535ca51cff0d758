"""Hydra's config files, each read once however many configs are composed from it."""

import copy
from typing import Any, Self

from hydra._internal.config_repository import ConfigRepository
from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.config_source import ConfigResult


class ReadOnceRepository(ConfigRepository):
    def __init__(self, search: ConfigSearchPath) -> None:
        super().__init__(search)
        self._files: dict[tuple[str, ...], ConfigResult | None] = {}

    def load_config(self, config_path: str) -> ConfigResult | None:
        if (key := (config_path, *(source.full_path() for source in self.sources))) not in self._files:
            self._files[key] = super().load_config(config_path)
        return copy.deepcopy(self._files[key])

    def __deepcopy__(self, memo: Any) -> Self:
        """Hydra composes from a copy, which then shares what was read."""
        return copy.copy(self)
