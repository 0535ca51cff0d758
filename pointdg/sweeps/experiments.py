"""An experiment is a table, declared in conf/experiment/NAME.yaml. docs/sweeps.md describes the format."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import CONF, options

Settings = dict[str, Any]

COLUMNS = ("pairs", "average", "grand_average", "source", "objects", "classes", "parameters")


@dataclass
class Row:
    label: Any
    settings: Settings = field(default_factory=dict)
    adaptation: bool = False
    supervised: bool = False
    quoted: bool = False
    published: list[float | None] = field(default_factory=list)
    published_oracle: list[float | None] = field(default_factory=list)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.label if isinstance(self.label, list) else [self.label]))


@dataclass
class Experiment:
    name: str
    title: str
    rows: list[Row]
    labels: list[str] = field(default_factory=lambda: ["Method"])
    columns: list[str] = field(default_factory=lambda: ["pairs", "average"])
    settings: Settings = field(default_factory=dict)
    when: dict[str, Settings] = field(default_factory=dict)
    free: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=lambda: ["modelnet"])
    targets: list[str] = field(default_factory=list)
    short: dict[str, str] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    reported: str = "selected"
    notes: list[str] = field(default_factory=list)
    protocol: str = ""
    published_note: str = ""

    @property
    def own_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.quoted]

    @property
    def trains(self) -> bool:
        return self.columns != ["parameters"]

    @functools.cached_property
    def axes(self) -> set[str]:
        """The settings that tell the rows apart."""
        return {key for row in self.rows for key in row.settings}

    def row_settings(self, row: Row, chosen: Mapping[str, str]) -> Settings:
        """`chosen` holds config groups, such as the backbone, that replace the experiment's own."""
        choices = self.settings | row.settings | dict(chosen)
        settings = dict(self.settings)
        for condition, more in self.when.items():
            group, _, choice = condition.partition("=")
            settings |= more if choices.get(group) == choice else {}
        return settings | row.settings | dict(chosen)

    def sources_among(self, domains: Iterable[str]) -> list[str]:
        """In a benchmark with none of the sources, its first domains stand in for them."""
        domains = sorted(domains)
        return [source for source in self.sources if source in domains] or domains[: len(self.sources)]

    def targets_among(self, domains: Sequence[str], own_benchmark: bool) -> list[str]:
        """Targets that are named for one benchmark don't limit another."""
        named = [target for target in self.targets if target in domains]
        return named if named and (own_benchmark or "benchmark" not in self.settings) else list(domains)


def experiment_names(config_dir: str | Path | None = None) -> list[str]:
    """With numbers in order. A file whose name starts with an underscore is only there to be extended."""
    names = [name for name in options("experiment", config_dir) if not name.startswith(("_", "."))]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))


def load_experiment(name: str, config_dir: str | Path | None = None) -> Experiment:
    require_choice("experiment", name, experiment_names(config_dir))
    try:
        fields = {"title": name} | _read(name, config_dir)
        rows = [_checked(Row, row) for row in fields.get("rows") or []]
        experiment = _checked(Experiment, {**fields, "name": name, "rows": rows})
        _check_table(experiment)
    except (UserError, yaml.YAMLError, OmegaConfBaseException, TypeError, ValueError, RecursionError) as error:
        raise UserError(f"Can't use {_path(name, config_dir)}. {error}") from error
    return experiment


def _path(name: str, config_dir: str | Path | None) -> Path:
    own = Path(config_dir or CONF, "experiment", f"{name}.yaml")
    return own if own.is_file() else CONF / "experiment" / own.name


def _read(name: str, config_dir: str | Path | None) -> Settings:
    require_choice("experiment", name, options("experiment", config_dir))
    fields: Any = OmegaConf.to_container(OmegaConf.load(_path(name, config_dir)))
    if "extends" not in fields:
        return fields
    base = _read(fields.pop("extends"), config_dir)
    return base | fields | {key: base.get(key, {}) | fields.get(key, {}) for key in ("settings", "when")}


def _checked(kind: Any, fields: Any) -> Any:
    if not isinstance(fields, dict) or (kind is Row and "label" not in fields):
        raise UserError(f"Each row must be a mapping with a label, not {fields!r}.")
    for key, value in fields.items():
        require_choice("key", key, kind.__annotations__)
        expected = getattr(kind.__annotations__[key], "__origin__", kind.__annotations__[key])
        if expected is not Any and not isinstance(value, expected):
            raise UserError(f"{key} must be a {expected.__name__}, not {value!r}.")
    return kind(**fields)


def _check_table(experiment: Experiment) -> None:
    require_choice("value of reported", experiment.reported, ["selected", "last_five"])
    for column in experiment.columns:
        require_choice("kind of column", column, COLUMNS)
    if not (experiment.own_rows and experiment.columns and experiment.sources and experiment.seeds):
        raise UserError("It needs rows, and columns, sources and seeds must not be empty.")
    for row in experiment.rows:
        if len(row.labels) != len(experiment.labels):
            raise UserError(f"The row {row.label!r} needs one label for each of {experiment.labels}.")
    for settings in (experiment.settings, *experiment.when.values(), *(row.settings for row in experiment.rows)):
        for key, value in dict(settings).items():
            if key in ("seed", "source", "data.sources", "target", "output_dir"):
                raise UserError(f"The sweep sets {key} itself. Use the keys seeds, sources, targets and adaptation.")
            if isinstance(value, dict) and value and key != "data.up":
                raise UserError(f"Write settings as on the command line: {key}.{next(iter(value))}, not nested.")
