"""Records for the sweeps of format 1, which noted in a run which experiments used it, but not in which rows."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pointdg.config.compose import Composer
from pointdg.config.experiments import Experiment, Row, load_experiment, table_names
from pointdg.config.overrides import GROUPS, as_overrides
from pointdg.config.settings import Settings, differing, training_settings, written
from pointdg.errors import UserError
from pointdg.report.finished import FinishedRun
from pointdg.report.records import Record


def old_records(folder: Path, runs: Sequence[FinishedRun], compose: Composer) -> list[Record]:
    old = [run for run in runs if run.results["format_version"] == 1]
    records = []
    for name in table_names(compose):
        with suppress(UserError, OSError, ValueError, KeyError):  # Its runs are then listed with the others.
            used = [
                r
                for r in old
                if r.config["choices"].get("experiment") == name or (r.folder / ".experiments" / name).exists()
            ]
            if (path := folder / f"{name}.parameters.json").exists():
                stored = json.loads(path.read_bytes())
                changes = dict(text.split("=", 1) for text in stored["overrides"])
                records.append(Record(load_experiment(name, compose), "", None, changes, counts=stored["counts"]))
            records += _records(load_experiment(name, compose), used, compose) if used else []
    return records


def _records(experiment: Experiment, runs: Sequence[FinishedRun], compose: Composer) -> list[Record]:
    """Runs share a table if one set of changes explains them all. A change may be another row's default."""
    pairs = [(row, run, _changes(experiment, row, run, compose)) for run in runs for row in experiment.own_rows]
    supervised = any(row.supervised for row in experiment.rows)
    records: list[Record] = []
    for row, run, changes in sorted(
        (pair for pair in pairs if pair[2] is not None), key=lambda pair: -len(pair[2] or ())
    ):
        config, settings = run.config, {**run.identity["settings"], **run.config["choices"]}
        if (
            supervised
            and not row.supervised
            and run.sources[0] not in experiment.sources_among(run.results["accuracy"])
        ):
            continue
        own = Record(
            experiment,
            config["choices"]["benchmark"],
            config["data"]["root"],
            {k: written(v) for k, v in (changes or {}).items()},
        )
        fitting = (
            record
            for record in records
            if (record.benchmark, record.root) == (own.benchmark, own.root)
            and own.changes.items() <= record.changes.items()
            and all(written(settings[key]) == value for key, value in record.changes.items() if key in settings)
        )
        if (record := next(fitting, own)) is own:
            records.append(own)
        record.fill(row, run.sources, config["target"], config["seed"], run.results["id"])
    return records


def _changes(experiment: Experiment, row: Row, run: FinishedRun, compose: Composer) -> Settings | None:
    """What sets the run apart from the row, or None if it is not that row's."""
    choices = run.config["choices"]
    if row.adaptation != (run.config["target"] is not None):
        return None
    free = {group: choices[group] for group in ("benchmark", "backbone") if group not in experiment.axes}
    expected = compose(as_overrides(experiment.row_settings(row, free)).values())
    actual = run.identity["settings"]
    keys = {*differing(actual, training_settings(expected))} - {"seed", "target", "data.sources"}
    if keys & experiment.axes or any(
        expected["choices"][each] != choices[each] for each in experiment.axes & {*GROUPS}
    ):
        return None
    other_backbone = "backbone" in free and free["backbone"] != experiment.settings.get("backbone", "dgcnn")
    changes: Settings = {key: actual.get(key, "z" if key == "augment.pose.axis" else "null") for key in sorted(keys)}
    return changes | ({"backbone": free["backbone"]} if other_backbone else {})
