"""Hydra's overrides as text: reading, writing and sweeping them."""

import functools
import json
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from pointdg.errors import UserError

# Each override as it is written, by the setting that it names.
Overrides = dict[str, str]

GROUPS = (
    *("method", "backbone", "benchmark", "augment", "recipe", "calibration"),
    *("optimizer", "scheduler", "callbacks", "trainer", "logger"),
)
# These are taken as typed, where Hydra would want quotes around spaces, commas and accents.
PATHS = ("output_dir", "init_from", "data.root", "data.scans", "data.cache_dir", "data.split_checkpoint")
NAMES = (*GROUPS, "experiment", "source", "target")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def value_of(override: str) -> Any:
    key, text = key_of(override), override.partition("=")[2]
    typed = key in PATHS or (key in NAMES and not text.startswith(("[", "{")))
    if typed and text != "null" and not text.startswith(("'", '"')):
        return text
    return parsed(override).value()


@functools.lru_cache(maxsize=4096)
def parsed(override: str) -> Override:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException as error:
        raise UserError(f"Can't read the override {override}: {str(error).split('See http')[0].strip()}") from error


def plain_values(overrides: Sequence[str]) -> dict[str, Any] | None:
    """By dotted name. None if any override does more than give a setting a constant or a list."""
    if any(for_hydra(text) or not re.fullmatch(r"[\w.]+=[^{(]*", text) for text in overrides):
        return None
    if any(parsed(text).is_sweep_override() for text in overrides):
        return None
    return {key_of(text): parsed(text).value() for text in overrides}


def override_for(key: str, value: Any) -> str:
    """The override that sets a key to a Python value."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{name}:{written(item)}" for name, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ",".join(map(written, value)) + "]"
        if isinstance(value, str | Path):
            return "'" + re.sub(r"(\\*)('|$)", lambda end: 2 * end[1] + ("\\'" if end[2] else ""), str(value)) + "'"
        try:
            return json.dumps(value, default=lambda number: number.item())
        except AttributeError:
            raise UserError(f"{key} takes plain values, and a class by its _target_, not {value!r}.") from None

    return f"{key}={written(value)}"


def as_overrides(settings: Mapping[str, Any]) -> Overrides:
    return {key_of(key): override_for(key, value) for key, value in settings.items()}


def for_hydra(override: str) -> bool:
    return key_of(override).startswith(("hydra/", "hydra."))


def combinations(overrides: Sequence[str], loader: ConfigLoader | None = None) -> list[Overrides]:
    """Of two overrides of one setting, the later counts. `glob` needs the `loader`."""
    choices = {key_of(override): alternatives(override, loader) for override in overrides}
    return [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]


def alternatives(override: str, loader: ConfigLoader | None) -> list[str]:
    written, _, text = override.partition("=")
    if written in PATHS:
        return [override]
    if written in NAMES and not re.match(r"""['"\[{]|(choice|glob|sort|shuffle)\(""", text):
        return [f"{written}={name}" for name in text.split(",")]
    try:
        swept = OverridesParser.create(loader).parse_overrides([override])[0]
        if not swept.is_sweep_override():
            return [override]
        return [f"{written}={value}" for value in swept.sweep_string_iterator()]
    except HydraException as error:
        raise UserError(f"Can't sweep {override}. List its values as a,b,c or range(3).") from error
