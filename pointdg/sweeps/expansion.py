"""From an experiment and the user's overrides to the config of every run that its table needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pointdg.config.checks import idle_reason, require_read
from pointdg.config.compose import Composer
from pointdg.config.data import source_names
from pointdg.config.experiments import Experiment, Row
from pointdg.config.overrides import GROUPS, Overrides, as_overrides, for_hydra, override_for, value_of
from pointdg.config.schema import Config
from pointdg.config.settings import is_incidental, written
from pointdg.errors import UserError, require_choice, say
from pointdg.report.records import Record
from pointdg.sweeps.loaded import Benchmarks

_ABSENT = object()
_OF_SOME_ROWS = ("method.", "model.", "backbone.", "augment.")


@dataclass(frozen=True)
class Request:
    """A run that a sweep needs. `overrides` are those that it took. It may fill a `row` of a `table`."""

    label: str
    config: Config
    overrides: Overrides
    table: Record | None = None
    row: Row | None = None


class NoSuchRow(UserError):
    """The overrides narrow a table to nothing."""


def _composed(overrides: Overrides, compose: Composer, **changes: Any) -> Config:
    """Less the settings that only the sweep's other runs read."""
    config = compose(overrides.values(), **changes)
    read = [text for key, text in overrides.items() if not idle_reason(config, key)]
    return config if len(read) == len(overrides) else compose(read, **changes)


def plain_request(given: Overrides, varied: Sequence[str], compose: Composer) -> Request:
    """One point of a sweep with no table. It is labelled by the `varied` settings."""
    config = _composed(given, compose)
    return Request(" ".join(given[key] for key in varied) or config["choices"]["method"], config, given)


def new_record(experiment: Experiment, given: Overrides, compose: Composer) -> Record:
    """With the overrides that change the table, rather than choose a part of it."""
    choosing = {"seed", "source", "data.sources", "target", "benchmark", "data.root", *experiment.axes}
    changed = [key for key in sorted(given.keys() - choosing) if not (is_incidental(key) or for_hydra(key))]
    config = compose(
        (
            as_overrides(experiment.settings) | {key: given[key] for key in given.keys() & {"benchmark", "data.root"}}
        ).values()
    )
    changes = {key: written(value_of(given[key])) if "=" in given[key] else "removed" for key in changed}
    return Record(experiment, config["choices"]["benchmark"], config["data"]["root"], changes)


def row_overrides(experiment: Experiment, given: Overrides, compose: Composer) -> list[tuple[Row, Overrides, bool]]:
    """The rows left once `given` has narrowed the table, each with its overrides and whether they keep it that row."""
    groups = {group: value_of(given[group]) for group in GROUPS if group in given}
    chosen = {group: choice for group, choice in groups.items() if group not in experiment.axes}

    def setting(row: Row, key: str) -> Any:
        settings = experiment.row_settings(row, chosen)
        return settings[key] if key in settings else _lookup(compose(as_overrides(settings).values()), key)

    rows, kept = experiment.own_rows, True
    for key in sorted(experiment.axes & given.keys(), key=lambda key: (key not in GROUPS, key)):
        matching = [row for row in rows if setting(row, key) == value_of(given[key])]
        if not matching and key in GROUPS:
            valid = ", ".join(dict.fromkeys(setting(row, key) for row in rows))
            raise NoSuchRow(f"{experiment.name} has no row with {given[key]}. Choose from: {valid}.")
        if not matching:
            kept = False
            say(f"{experiment.name} has no row with {given[key]}, so these runs will be listed outside its table.")
        rows = matching or rows

    # A setting of one method goes to the rows that have it.
    partial = [key for key, text in given.items() if text.startswith(_OF_SOME_ROWS)]
    return [
        (
            row,
            as_overrides(experiment.row_settings(row, chosen))
            | {key: text for key, text in given.items() if key not in partial or setting(row, key) is not _ABSENT},
            kept,
        )
        for row in rows
    ]


def require_used(given: Overrides, requests: Sequence[Request]) -> None:
    """A setting that no row of any table has is a mistake."""
    require_read([*given], [request.config for request in requests])
    for key, text in given.items():
        if requests and text.startswith(_OF_SOME_ROWS) and all(_lookup(r.config, key) is _ABSENT for r in requests):
            group = key.partition(".")[0]
            known = {f"{group}.{name}" for request in requests for name in _lookup(request.config, f"{group}.")}
            require_choice("setting", key, sorted(known))


def table_requests(
    experiment: Experiment, given: Overrides, compose: Composer, benchmarks: Benchmarks
) -> list[Request]:
    """Seed by seed, so that an interrupted sweep has whole tables to show."""
    given, record = dict(given), new_record(experiment, given, compose)
    seeds = [value_of(given.pop("seed"))] if "seed" in given else experiment.seeds
    per_target = any(row.adaptation for row in experiment.own_rows)
    only_target = value_of(given.pop("target")) if "target" in given else None
    if only_target and not per_target:
        raise NoSuchRow(f"{experiment.name} has no row that adapts to a target.")
    runs = [
        (row, kept, *run)
        for row, overrides, kept in row_overrides(experiment, given, compose)
        for run in _row_runs(experiment, row, overrides, only_target, compose, benchmarks)
    ]
    requests = []
    for seed in seeds:
        for row, kept, overrides, target, domains in runs:
            config = _composed(overrides, compose, seed=seed, target=target)
            config["choices"]["experiment"] = experiment.name
            label = f"{experiment.name}: {', '.join(row.labels)}; {domains}; seed {seed}"
            requests.append(Request(label, config, overrides, record, row if kept else None))
    return requests


def _row_runs(
    experiment: Experiment,
    row: Row,
    overrides: Overrides,
    only_target: str | None,
    compose: Composer,
    benchmarks: Benchmarks,
) -> Iterator[tuple[Overrides, str | None, str]]:
    """The overrides, the target to adapt to and the domains' names, for each run of one seed."""
    config = compose(overrides.values())
    benchmark = benchmarks(config)
    rest = {key: text for key, text in overrides.items() if key not in ("source", "data.sources")}

    def trained_on(source: str) -> Overrides:
        return rest | {"source": override_for("source", source)}

    if rest == overrides:
        starts = [([source], trained_on(source)) for source in experiment.sources_among(benchmark.domains)]
    else:
        starts = [(source_names(config, benchmark), overrides)]
    own_benchmark = config["choices"]["benchmark"] == experiment.settings.get("benchmark")
    for sources, start in starts:
        if not (row.adaptation or row.supervised):
            yield start, None, "+".join(sources)
            continue
        targets = experiment.targets_among(benchmark.targets(sources), own_benchmark)
        if only_target is not None:
            require_choice("target", only_target, benchmark.domains)
            targets = [target for target in targets if target == only_target]
        for target in targets:
            if row.supervised:
                yield trained_on(target), None, target
            else:
                yield start, target, f"{'+'.join(sources)} to {target}"


def _lookup(config: Config, key: str) -> Any:
    node: Any = config["choices"] if key in GROUPS else config
    for name in filter(None, key.split(".")):
        node = node.get(name, _ABSENT) if isinstance(node, dict) else _ABSENT
    return node
