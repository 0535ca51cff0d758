"""From overrides to a resolved, checked config. It leaves Hydra's global state alone, so it works inside an app."""

import copy
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pointdg.config.checks import check_hydra, check_settings
from pointdg.config.overrides import GROUPS, NAMES, PATHS, for_hydra, key_of, override_for, plain_values, value_of
from pointdg.config.repository import ReadOnceRepository
from pointdg.config.schema import Config, checked
from pointdg.config.trees import Tree, copied, to_resolve, with_values
from pointdg.errors import UserError, require_choice

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it alongside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
# Stands for the run's folder in callbacks, loggers and the trainer, until the run has one.
RUN_FOLDER = "<output_dir>"


class Composer:
    """Composes each set of overrides once. The arguments are Hydra's flags of the same names."""

    def __init__(
        self, config_dir: str | Path | None = None, config_name: str = "config", config_path: str | Path | None = None
    ) -> None:
        for folder in filter(None, (config_dir, config_path)):
            if not Path(folder).expanduser().is_dir():
                raise UserError(f"The config folder {folder} does not exist.")
        self.folders = [Path(each).expanduser().absolute() for each in (config_path, CONF, config_dir) if each]
        self.config_name = config_name
        search = create_config_search_path(str(self.folders[0]))
        for folder in self.folders[1:]:
            search.get_path().insert(-1, type(search.get_path()[0])("main", str(folder)))
        self.loader = ConfigLoaderImpl(search)
        self.loader.repository = ReadOnceRepository(search)
        self._trees: dict[frozenset[str], Tree] = {}
        self._loaded: dict[frozenset[str], Tree] = {}
        self._resolved: dict[str, Tree] = {}

    def options(self, group: str) -> list[str]:
        return sorted({path.stem for folder in self.folders for path in (folder / group).glob("*.yaml")})

    def file(self, group: str, name: str) -> Path | None:
        """One of --config-dir that has the name of one of pointdg's would lose to it, as in any Hydra app."""
        found = [path for folder in self.folders if (path := folder / group / f"{name}.yaml").is_file()]
        if found[1:] and found[0].is_relative_to(CONF) and not found[0].samefile(found[1]):
            raise UserError(f"{found[1]} has the name of one of pointdg's own files, which would hide it. Rename it.")
        return found[0] if found else None

    def __call__(self, overrides: Iterable[str] = (), **changes: Any) -> Config:
        """`changes`, by dotted name, spare a sweep from composing again for each seed and target."""
        with _explained():
            tree = _changed(self.tree([*overrides]), changes)
            # A key of the user's own is there to be interpolated.
            own = {key for key in tree.keys() - Config.__annotations__ if key == "hydra" or f"${{{key}" in str(tree)}
            if (text := repr(unresolved := to_resolve(tree))) not in self._resolved:
                self._resolved[text] = _resolve(unresolved, own)
            config: Any = {key: node for key, node in tree.items() if key not in own}
            config |= copy.deepcopy(self._resolved[text])
        _fill_in(config)
        check_settings(checked(Config, config))
        return config

    def hydra(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own settings."""
        return OmegaConf.create(self.tree(overrides)).hydra

    def tree(self, overrides: Sequence[str]) -> Tree:
        if (key := frozenset(overrides)) not in self._trees:
            self._trees[key] = self._compose(overrides)
        return self._trees[key]

    def as_hydra_takes_them(self, overrides: Sequence[str]) -> list[str]:
        if {"source", "data.sources"} <= {*map(key_of, overrides)}:
            raise UserError("source and data.sources both say what to train on. Give only one.")
        return [*map(self._translated, overrides)]

    def _compose(self, overrides: Sequence[str]) -> Tree:
        taken = self.as_hydra_takes_them(overrides)
        with hydra_session(), _explained(lambda: self._load([text for text in taken if key_of(text) in NAMES])):
            tree = self._from_groups(taken) or copied(self._load(taken))
        check_hydra(tree["hydra"], [*filter(for_hydra, overrides)])
        chosen = {group: name for group, name in tree["hydra"]["runtime"]["choices"].items() if name}
        choices = {group: str(chosen.get(group, "none")) for group in GROUPS} | tree.get("choices", {})
        for group, name in chosen.items():
            if self.file(group, name) or group not in ("recipe", "source"):
                continue
            if group == "source":
                tree["data"]["sources"] = tree["data"]["sources"] or [name]
            else:
                require_choice(group, name, [*self.options(group), f"{choices['method']}_{choices['backbone']}"])
                choices["recipe"] = "none"
        return tree | {"choices": choices | ({"experiment": chosen["experiment"]} if "experiment" in chosen else {})}

    def _from_groups(self, overrides: list[str]) -> Tree | None:
        """Where the other overrides only replace values, Hydra composes each choice of groups once."""
        groups = [text for text in overrides if key_of(text) in NAMES]
        values = plain_values([text for text in overrides if text not in groups])
        if not values or any(self.options(key) for key in values if "." not in key):
            return None
        tree = with_values(self._load(groups), values)
        if not tree or tree["hydra"]["aliases"]:
            return None
        tree["hydra"]["overrides"]["task"] = overrides
        return tree

    def _load(self, overrides: list[str]) -> Tree:
        if (key := frozenset(overrides)) not in self._loaded:
            composed = self.loader.load_configuration(self.config_name, overrides, RunMode.RUN, False)
            self._loaded[key] = copied(OmegaConf.to_container(composed))
        return self._loaded[key]

    def _translated(self, override: str) -> str:
        key, text = key_of(override), override.partition("=")[2]
        if override.startswith("~") or text.startswith(("${", "{")):
            return override
        if key not in (*PATHS, *NAMES):
            # So that +optimizer._target_= holds whether or not the file has one.
            return f"+{override}" if re.match(r"\+\w+\.", override) else override
        value = value_of(override)
        if key in NAMES and isinstance(value, list) and key != "callbacks":
            several = {
                "source": " For several, write data.sources=[a,b].",
                "logger": " Add others with +trainer.logger=.",
            }
            raise UserError(f"{key} takes one name.{several.get(key, '')}")
        if key in NAMES and value == text and "," in text:
            raise UserError(f"{override} names several. Add -m to run each in turn.")
        if key == "source" and value is not None and not self.file(key, value):
            return override_for("data.sources", [value])
        if key in GROUPS:
            value = "none" if value is None else value.replace("one-cycle", "one_cycle") if value == text else value
            if key == "recipe":  # Hydra would skip it, since it is optional.
                require_choice(key, value, self.options(key))
        return override_for(key, value)


def output_folder(composed: DictConfig, kind: str) -> str | None:
    """`output_dir`, or Hydra's name for it in a "run" or a "sweep". A primary config may have Hydra's own default."""
    ours, hydras = composed.output_dir, composed.hydra[kind].dir
    if ours and hydras and ours != hydras and "/${now:%Y-%m-%d}/${now:%H-%M-%S}" not in str(composed.hydra[kind]):
        raise UserError(f"output_dir and hydra.{kind}.dir name one and the same folder. Set only one.")
    return str(ours or hydras) if ours or hydras else None


def compose(overrides: Sequence[str] = (), config_dir: str | Path | None = None) -> Config:
    return Composer(config_dir)(overrides)


@contextmanager
def hydra_session() -> Iterator[None]:
    """With Hydra's resolvers, as inside an app."""
    setup_globals()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is missing `_self_`")
        yield


def _changed(tree: Tree, changes: Tree) -> Tree:
    if changed := with_values(tree, changes):
        return changed
    composed = OmegaConf.create(tree)
    for key, value in changes.items():
        OmegaConf.update(composed, key, value)
    return copied(OmegaConf.to_container(composed))


def _resolve(tree: Tree, left_out: set[str]) -> Tree:
    composed = OmegaConf.create(tree)
    folder, resolved = output_folder(composed, "run"), {}
    for key in (key for key in tree if key not in left_out):
        composed.output_dir = RUN_FOLDER if key in ("callbacks", "logger", "trainer") else folder
        resolved[key] = _plain(composed[key])
    return resolved


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if OmegaConf.is_config(node) else node


def _fill_in(config: Tree) -> None:
    if "experiment" in config:
        raise UserError("An overlay must start with the line `# @package _global_`, and a table needs rows.")
    data = config.get("data", {})
    if data.get("sources") is not None:
        named = data["sources"] if isinstance(data["sources"], list) else [data["sources"]]
        data["sources"] = sorted({*map(str, named)})
    for holder in (config, config.get("calibration")):
        match holder:
            case {"augment": {"pose": {"turn": True} as pose}} if not data.get("align") and not pose.get("axis"):
                pose["axis"] = "x"
    for group in ("scheduler", "callbacks", "logger"):
        config[group] = config.get(group) or {}


@contextmanager
def _explained(without_values: Any = None) -> Iterator[None]:
    """`without_values` composes the groups alone, to list the settings that there are."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if error.options:
            require_choice(group, name, error.options)
        raise UserError(str(error).split("Config search path")[0].strip()) from error
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        if without_values and (unknown := re.match(r"Could not override '([^']*)'", str(error))):
            node, path = without_values(), ""
            for name in unknown[1].split("."):
                if isinstance(node, dict):
                    siblings = dict.fromkeys([*node, *([] if path else NAMES)])
                    require_choice("setting", path + name, [f"{path}{sibling}" for sibling in siblings])
                    node, path = node.get(name), f"{path}{name}."
        cause = str(error) or str(error.__context__)
        raise UserError(f"Can't compose the config: {cause.split('See http')[0].strip()}") from error
