"""From command-line overrides to a resolved, checked config of plain containers."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pointdg.errors import UserError, require_choice
from pointdg.experiment.checks import check_settings

Config = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("method", "backbone", "benchmark", "augment", "recipe", "logger")


def options(group: str, config_dir: str | Path | None = None) -> list[str]:
    folders = [CONF, *([Path(config_dir)] if config_dir else [])]
    return sorted({path.stem for folder in folders for path in (folder / group).glob("*.yaml")})


def compose(overrides: Sequence[str] = (), config_dir: str | Path | None = None) -> Config:
    """`config_dir` holds the user's own group files. `choices` in the result names the ones chosen."""
    return resolved(unresolved(overrides, config_dir))


def unresolved(overrides: Sequence[str], config_dir: str | Path | None) -> Config:
    """The slow half of `compose`, which a sweep does once for all seeds and targets."""
    overrides = [_as_hydra_takes_it(override, config_dir) for override in overrides]
    search = search_path(config_dir)
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"), _explained(overrides, search):
        composed = hydra.compose("config", [*search, *overrides], return_hydra_config=True)
        chosen = composed.hydra.runtime.choices
        config: Any = OmegaConf.to_container(
            OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        )
    config["choices"] = {group: chosen[group] for group in GROUPS}
    if chosen["recipe"] not in options("recipe", config_dir):
        config["choices"]["recipe"] = "none"
    return config


def resolved(template: Config) -> Config:
    with _explained([], []):
        config: Any = OmegaConf.to_container(OmegaConf.create(template), resolve=True)
    check_settings(config)
    return config


def search_path(config_dir: str | Path | None) -> list[str]:
    if not config_dir:
        return []
    if not Path(config_dir).is_dir():
        raise UserError(f"The config folder {config_dir} does not exist.")
    return [f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]"]


def quoted(text: str) -> str:
    """Text as a value in an override."""
    return "'" + re.sub(r"(\\*)('|$)", lambda end: 2 * end[1] + ("\\'" if end[2] else ""), text) + "'"


def override_for(key: str, value: Any) -> str:
    """The override that sets a key to a Python value."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f"{name}:{written(item)}" for name, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ",".join(map(written, value)) + "]"
        return quoted(str(value)) if isinstance(value, str | Path) else json.dumps(value)

    return f"{key}={written(value)}"


PATHS = ("output_dir", "init_from", "data.root", "data.cache_dir", "data.split_checkpoint")


def _as_hydra_takes_it(override: str, config_dir: str | Path | None) -> str:
    """Paths and domain names are taken as typed, and a group's value must be one of its files."""
    key, _, value = override.partition("=")
    if key not in (*PATHS, *GROUPS, "source", "target") or value == "null" or value.startswith("${"):
        return override
    if value[:1] in ("'", '"'):
        with _explained([override], []):
            value = str(OverridesParser.create().parse_override(override).value())
    elif key not in PATHS and value.startswith("["):
        raise UserError(f"{key} takes one name. To train on several domains, write data.sources=[a,b].")
    elif key not in PATHS and "," in value:
        raise UserError(f"{override} names several. Add -m to run each in turn.")
    if key in GROUPS:
        require_choice(key, value, options(key, config_dir))
    if key == "source" and value not in options(key, config_dir):
        return override_for("data.sources", [value])
    return override_for(key, value)


@contextmanager
def _explained(overrides: list[str], search: list[str]) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise UserError(str(error).split("Config search path")[0].strip()) from error
    except (HydraException, OmegaConfBaseException) as error:
        unknown = re.match(r"Could not override '([^']*)'", str(error))
        if not unknown:
            raise UserError(f"Can't apply the overrides: {str(error).split('See http')[0].strip()}") from error
        groups = [override for override in overrides if override.partition("=")[0] in GROUPS]
        node, path = OmegaConf.to_container(hydra.compose("config", [*search, *groups])), ""
        for name in unknown[1].split("."):
            if not isinstance(node, dict):
                break
            siblings = [*node, *([] if path else ["source", "recipe", "experiment"])]
            require_choice("setting", path + name, [f"{path}{sibling}" for sibling in siblings])
            node, path = node.get(name), f"{path}{name}."
        raise UserError(f"There is no setting {unknown[1]!r}.") from error
