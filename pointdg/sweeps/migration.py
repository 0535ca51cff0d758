"""Records for the sweeps of format 1, which noted in a run which experiments used it, but not in which rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from pointdg.config.compose import Composer
from pointdg.config.experiments import Experiment, Row, load_experiment, table_names
from pointdg.config.overrides import GROUPS, as_overrides
from pointdg.config.settings import differing, training_settings, written
from pointdg.errors import UserError
from pointdg.report.finished import FinishedRun
from pointdg.report.records import Record


def old_records(folder: Path, runs: Sequence[FinishedRun], compose: Composer) -> list[Record]:
    used_by = defaultdict(list)
    for run in runs:
        if run.results["format_version"] == 1:
            marks = (path.name for path in run.folder.glob(".experiments/*"))
            for name in {run.config["choices"].get("experiment"), *marks}:
                used_by[name].append(run)
    records = []
    for name in table_names(compose):
        with suppress(UserError, OSError, ValueError, KeyError):  # Its runs are then listed with the others.
            if (path := folder / f"{name}.parameters.json").exists():
                stored = json.loads(path.read_bytes())
                changes = dict(text.split("=", 1) for text in stored["overrides"])
                records.append(Record(load_experiment(name, compose), "", None, changes, counts=stored["counts"]))
            if name in used_by:
                records += _records(load_experiment(name, compose), used_by[name], compose)
    return records


def _records(experiment: Experiment, runs: Sequence[FinishedRun], compose: Composer) -> list[Record]:
    """Runs share a table if one set of changes explains them all. A change may be another row's default."""
    pairs = product(experiment.own_rows, runs)
    fitting = [(changes, *pair) for pair in pairs if (changes := _changes(experiment, *pair, compose)) is not None]
    records: list[Record] = []
    for changes, row, run in sorted(fitting, key=lambda each: -len(each[0])):
        config, settings = run.config, {**run.identity["settings"], **run.config["choices"]}
        data = config["choices"]["benchmark"], config["data"]["root"]
        for record in records:
            agrees = all(written(settings.get(key, value)) == value for key, value in record.changes.items())
            if (record.benchmark, record.root) == data and changes.items() <= record.changes.items() and agrees:
                break
        else:
            records.append(record := Record(experiment, *data, changes))
        record.fill(row, run.sources, config["target"], config["seed"], run.results["id"])
    return records


def _changes(experiment: Experiment, row: Row, run: FinishedRun, compose: Composer) -> dict[str, str] | None:
    """What sets the run apart from the row, or None if it is not that row's."""
    choices, actual, axes = run.config["choices"], run.identity["settings"], experiment.axes
    from_target = run.sources[0] not in experiment.sources_among(run.results["accuracy"])
    supervised = from_target and any(each.supervised for each in experiment.rows)
    if row.adaptation != (run.config["target"] is not None) or (supervised and not row.supervised):
        return None
    free = {group: choices[group] for group in ("benchmark", "backbone") if group not in axes}
    expected = compose(as_overrides(experiment.row_settings(row, free)).values())
    keys = {*differing(actual, training_settings(expected))} - {"seed", "target", "data.sources"}
    if keys & axes or any(expected["choices"][group] != choices[group] for group in axes & {*GROUPS}):
        return None
    changes = {key: written(actual.get(key, "z" if key == "augment.pose.axis" else None)) for key in sorted(keys)}
    usual = experiment.settings.get("backbone", "dgcnn")
    return changes | ({} if free.get("backbone", usual) == usual else {"backbone": free["backbone"]})
