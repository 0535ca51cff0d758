"""From an experiment and the user's overrides to the config of every run that its table needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import GROUPS, Config, options, override_for
from pointdg.experiment.domains import source_names
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.experiments import Experiment, Row
from pointdg.sweeps.loaded import Benchmarks
from pointdg.sweeps.overrides import Overrides, as_overrides, value_of

_ABSENT = object()
_OF_SOME_ROWS = ("method.", "model.", "backbone.", "augment.")


@dataclass(frozen=True)
class Request:
    label: str
    config: Config


class NoSuchRow(UserError):
    """The overrides narrow a table to nothing."""


def plain_request(given: Overrides, varied: Sequence[str], compose: Composer) -> Request:
    """One point of a sweep with no experiment. It is labelled by the `varied` settings."""
    seed = {"seed": value_of(given["seed"])} if "seed" in given and "${" not in given["seed"] else {}
    config = compose({key: text for key, text in given.items() if key not in seed}, **seed)
    return Request(" ".join(given[key] for key in varied) or config["choices"]["method"], config)


def row_overrides(experiment: Experiment, given: Overrides, compose: Composer) -> list[tuple[Row, Overrides]]:
    """The rows that are left once `given` has narrowed the table, each with all its overrides."""
    groups = {group: value_of(given[group]) for group in GROUPS if group in given}
    for group, choice in groups.items():
        require_choice(group, choice, options(group, compose.config_dir))
    chosen = {group: choice for group, choice in groups.items() if group not in experiment.axes}

    def setting(row: Row, key: str) -> Any:
        settings = experiment.row_settings(row, chosen)
        return settings[key] if key in settings else _lookup(compose(as_overrides(settings)), key)

    rows = experiment.own_rows
    for key in sorted(experiment.axes & given.keys(), key=lambda key: (key not in GROUPS, key)):
        matching = [row for row in rows if setting(row, key) == value_of(given[key])]
        if not matching and key in GROUPS:
            valid = ", ".join(dict.fromkeys(setting(row, key) for row in rows))
            raise NoSuchRow(f"{experiment.name} has no row with {given[key]}. Choose from: {valid}.")
        if not matching:
            print(f"{experiment.name} has no row with {given[key]}, so these runs will be listed outside its table.")
        rows = matching or rows

    # A setting of one method goes to the rows that have it.
    partial = [key for key, text in given.items() if text.startswith(_OF_SOME_ROWS)]
    return [
        (
            row,
            as_overrides(experiment.row_settings(row, chosen))
            | {key: text for key, text in given.items() if key not in partial or setting(row, key) is not _ABSENT},
        )
        for row in rows
    ]


def require_used(given: Overrides, requests: Sequence[Request]) -> None:
    """A setting that no row of any table has is a mistake."""
    for key, text in given.items():
        if requests and text.startswith(_OF_SOME_ROWS) and all(_lookup(r.config, key) is _ABSENT for r in requests):
            group = key.partition(".")[0]
            known = {f"{group}.{name}" for request in requests for name in request.config[group]}
            require_choice("setting", key, sorted(known))


def table_requests(
    experiment: Experiment, given: Overrides, compose: Composer, benchmarks: Benchmarks
) -> list[Request]:
    """Seed by seed, so that an interrupted sweep has whole tables to show."""
    given = dict(given)
    seeds = [value_of(given.pop("seed"))] if "seed" in given else experiment.seeds
    per_target = any(row.adaptation for row in experiment.own_rows)
    only_target = value_of(given.pop("target")) if per_target and "target" in given else None
    runs = [
        (row, *run)
        for row, overrides in row_overrides(experiment, given, compose)
        for run in _row_runs(experiment, row, overrides, only_target, compose, benchmarks)
    ]
    requests = []
    for seed in seeds:
        for row, overrides, target, domains in runs:
            config = compose(overrides, seed=seed, **({"target": target} if target else {}))
            config["choices"]["experiment"] = experiment.name
            requests.append(Request(f"{experiment.name}: {', '.join(row.labels)}; {domains}; seed {seed}", config))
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
    config = compose(overrides)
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
    for name in key.split("."):
        node = node.get(name, _ABSENT) if isinstance(node, dict) else _ABSENT
    return node
