"""A table, declared in conf/experiment/NAME.yaml. Any other file there is an overlay. docs/sweeps.md has both."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ConfigDict, Field, with_config

from pointdg.config.compose import Composer
from pointdg.config.overrides import for_hydra, key_of, value_of
from pointdg.config.schema import checked
from pointdg.errors import UserError, require_choice, say

Values = dict[str, Any]
Column = Literal["pairs", "average", "grand_average", "source", "objects", "classes", "parameters"]
_SOME = Field(min_length=1)
_CLOSED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@with_config(_CLOSED)
@dataclass
class Row:
    label: Any
    settings: Values = field(default_factory=dict)
    adaptation: bool = False
    supervised: bool = False
    quoted: bool = False
    published: list[int | float | None] = field(default_factory=list)
    published_oracle: list[int | float | None] = field(default_factory=list)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.label if isinstance(self.label, list) else [self.label]))

    @property
    def names(self) -> tuple[str, str]:
        """What a baseline may be called: by all its labels, or by the first."""
        return ", ".join(self.labels), self.labels[0]


@with_config(_CLOSED)
@dataclass
class Experiment:
    name: str
    title: str
    rows: list[Row]
    labels: list[str] = field(default_factory=lambda: ["Method"])
    columns: Annotated[list[Column], _SOME] = field(default_factory=lambda: ["pairs", "average"])
    settings: Values = field(default_factory=dict)
    when: dict[str, Values] = field(default_factory=dict)
    sources: Annotated[list[str], _SOME] = field(default_factory=lambda: ["modelnet"])
    targets: list[str] = field(default_factory=list)
    short: dict[str, str] = field(default_factory=dict)
    seeds: Annotated[list[int], _SOME] = field(default_factory=lambda: [0, 1, 2])
    reported: Literal["selected", "last_five"] = "selected"
    notes: list[str] = field(default_factory=list)
    protocol: str = ""
    published_note: str = ""
    baseline: str = ""

    @property
    def own_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.quoted]

    @property
    def trains(self) -> bool:
        return self.columns != ["parameters"]

    @property
    def axes(self) -> set[str]:
        """The settings that tell the rows apart."""
        return {key.lstrip("+") for row in self.rows for key in row.settings}

    def row_settings(self, row: Row, chosen: Mapping[str, str]) -> Values:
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


def is_table(name: str, composer: Composer) -> bool:
    path = composer.file("experiment", name)
    return bool(path and re.search(rb"^(rows|extends|title):", path.read_bytes(), re.MULTILINE))


def named_tables(overrides: Sequence[str], composer: Composer) -> list[str]:
    named = [name for text in overrides if key_of(text) == "experiment" for name in str(value_of(text)).split(",")]
    return [name for name in named if name == "all" or is_table(name, composer)]


def hydra_overrides(overrides: Sequence[str], composer: Composer) -> list[str]:
    """Those that decide Hydra's own settings: its keys, and a single overlay."""
    named = {text: str(value_of(text)) for text in overrides if key_of(text) == "experiment"}
    overlays = [
        text for text, name in named.items() if composer.file("experiment", name) and not is_table(name, composer)
    ]
    return [*overlays[-1:], *filter(for_hydra, overrides)]


def table_names(composer: Composer) -> list[str]:
    """With numbers in order. A file whose name starts with an underscore is only there to be extended."""
    names = [name for name in composer.options("experiment") if name[0] not in "_." and is_table(name, composer)]
    return sorted(names, key=in_order)


def in_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def load_experiment(name: str, composer: Composer) -> Experiment:
    try:
        fields = {"title": name} | _read(name, composer) | {"name": name}
        if fields.pop("free", None):
            say(f"{name}: the key free has no effect, since a table holds the runs that its sweep asks for.")
        experiment = checked(Experiment, fields)
        _check_table(experiment)
    except (UserError, yaml.YAMLError, OmegaConfBaseException, TypeError, RecursionError) as error:
        raise UserError(f"Can't use {composer.file('experiment', name)}. {error}") from error
    return experiment


def _read(name: str, composer: Composer) -> Values:
    require_choice("experiment", name, composer.options("experiment"))
    fields: Any = OmegaConf.to_container(OmegaConf.load(composer.file("experiment", name) or Path()))
    if "extends" not in fields:
        return fields
    base = _read(fields.pop("extends"), composer)
    return base | fields | {key: base.get(key, {}) | fields.get(key, {}) for key in ("settings", "when")}


def _check_table(experiment: Experiment) -> None:
    if not experiment.own_rows:
        raise UserError("It needs rows.")
    for row in experiment.rows:
        if len(row.labels) != len(experiment.labels):
            raise UserError(f"The row {row.label!r} needs one label for each of {experiment.labels}.")
    if experiment.baseline:
        names = dict.fromkeys(name for row in experiment.own_rows for name in row.names)
        require_choice("baseline", experiment.baseline, names)
    for settings in (experiment.settings, *experiment.when.values(), *(row.settings for row in experiment.rows)):
        for key, value in settings.items():
            if key in ("seed", "source", "data.sources", "target", "output_dir"):
                raise UserError(f"The sweep sets {key} itself. Use the keys seeds, sources, targets and adaptation.")
            if isinstance(value, dict) and value and key not in ("data.up", "data.columns") and key[0] != "+":
                raise UserError(f"Write settings as on the command line: {key}.{next(iter(value))}, not nested.")
