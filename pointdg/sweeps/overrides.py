"""A sweep's command line: which overrides are the launcher's, and the combinations of the rest."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from pointdg.errors import UserError
from pointdg.experiment.config import GROUPS, PATHS, override_for

# Each override as it is written, by the setting that it names.
Overrides = dict[str, str]

_NAMES = (*GROUPS, "experiment", "source", "target")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def value_of(override: str) -> Any:
    text = override.partition("=")[2]
    if key_of(override) in (*_NAMES, *PATHS) and text != "null" and not text.startswith(("'", '"')):
        return text
    try:
        return OverridesParser.create().parse_override(override).value()
    except HydraException as error:
        raise UserError(f"Can't read the override {override}: {str(error).split('See http')[0].strip()}") from error


def as_overrides(settings: dict[str, Any]) -> Overrides:
    return {key_of(key): override_for(key, value) for key, value in settings.items()}


def for_launcher(override: str) -> bool:
    return key_of(override).startswith(("hydra/", "hydra."))


def combinations(overrides: Sequence[str]) -> list[Overrides]:
    """Of two overrides of one setting, the later counts."""
    choices = {key_of(override): _alternatives(override) for override in overrides}
    return [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]


def _alternatives(override: str) -> list[str]:
    written, _, text = override.partition("=")
    if written in PATHS:
        return [override]
    if written in _NAMES and not text.startswith(("'", '"', "[", "choice(", "glob(")):
        return [f"{written}={name}" for name in text.split(",")]
    try:
        parsed = OverridesParser.create().parse_override(override)
        if not parsed.is_sweep_override():
            return [override]
        return [f"{written}={value}" for value in parsed.sweep_string_iterator()]
    except HydraException as error:
        raise UserError(f"Can't sweep {override}. List its values as a,b,c or range(3).") from error
