"""Finds the runs that fill an experiment's table, by their stored settings and data alone.

A run belongs to a row if its settings are the row's, but for some *changes*, such as fewer epochs. Runs share a
table only if one set of changes explains them all, and their data agree.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pointdg.errors import UserError
from pointdg.experiment.config import GROUPS, Config
from pointdg.report.finished import FinishedRun, Protocol, by_data, protocol
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.experiments import Experiment, Row
from pointdg.sweeps.overrides import as_overrides, key_of

Changes = dict[str, Any]

_WHAT_A_METHOD_IS = ("method.", "model.", "augment.")


@dataclass(eq=False)
class Placement:
    """`rows` has the runs of each of the experiment's rows. `asked` has the ids of those that its sweep asked for."""

    experiment: Experiment
    changes: Changes
    sources: list[tuple[str, ...]]
    rows: list[list[FinishedRun]]
    asked: set[str]

    @property
    def runs(self) -> list[FinishedRun]:
        return [*{run.id: run for runs in self.rows for run in runs}.values()]

    @property
    def complete(self) -> bool:
        return all(runs or row.quoted for row, runs in zip(self.experiment.rows, self.rows, strict=True))


class Placer:
    def __init__(self, runs: Sequence[FinishedRun], compose: Composer) -> None:
        self.compose = compose
        self._references: dict[str, Config | None] = {}
        self._alike: dict[tuple[frozenset[Any], bool], list[FinishedRun]] = defaultdict(list)
        for run in runs:
            self._alike[frozenset(run.protocol.items()), run.target is not None].append(run)

    def place(self, experiments: Sequence[Experiment], each_shown: bool = False) -> list[Placement]:
        """Tables share runs, so a table is kept only if it adds something.

        With `each_shown` the user named the experiments: each gets a table, and other sweeps' runs add none.
        """
        found = [placement for experiment in experiments for placement in self._placements(experiment)]
        kept: list[Placement] = []
        for each in sorted(found, key=lambda each: (-len(each.asked), len(each.changes), -len(each.runs))):
            siblings = [other for other in kept if other.experiment is each.experiment]
            if each.asked - {run.id for other in siblings for run in other.runs}:
                kept.append(each)
        for each in sorted(found, key=lambda each: (-len(each.runs), len(each.changes))):
            first = all(other.experiment is not each.experiment for other in kept)
            own = {run.id for run in each.runs if not (each_shown and run.experiments)}
            if own - {run.id for other in kept for run in other.runs} or (first and (each_shown or each.complete)):
                kept.append(each)
        return [placement for placement in found if placement in kept]

    def _placements(self, experiment: Experiment) -> list[Placement]:
        candidates: list[Changes] = []
        for runs in self._alike.values():
            asked = [run for run in runs if experiment.name in run.experiments]
            for row in experiment.own_rows:
                changes = self._changes(experiment, row, (asked or runs)[0], bool(asked))
                if changes is not None and changes not in candidates:
                    candidates.append(changes)

        def ids(changes: Changes) -> set[str]:
            return {run.id for runs in self._fill(experiment, changes) for run in runs}

        # An override can be one row's default and another's change.
        merged: list[Changes] = []
        for changes in sorted(candidates, key=len, reverse=True):
            fitting = [other for other in merged if ids(other) | ids(changes) <= ids(other | changes)]
            if fitting:
                fitting[0].update(changes)
            else:
                merged.append(changes)

        placements = []
        for changes in reversed(merged):
            rows = self._fill(experiment, changes)
            for group in by_data([*{run.id: run for runs in rows for run in runs}.values()]):
                members = {run.id for run in group}
                placements.append(
                    self._on_data(experiment, changes, [[r for r in rs if r.id in members] for rs in rows])
                )
        return [placement for placement in placements if placement.runs]

    def _on_data(self, experiment: Experiment, changes: Changes, rows: list[list[FinishedRun]]) -> Placement:
        """Keeps the runs from the table's sources, and from any other that its sweep was given."""
        paired = list(zip(experiment.rows, rows, strict=True))
        supervised = {run.id for row, runs in paired if row.supervised for run in runs}
        others = [run for row, runs in paired if not row.supervised for run in runs]
        domains = {domain for runs in rows for run in runs for domain in run.domains}
        own: list[tuple[str, ...]] = [
            (source,) for source in experiment.sources_among(domains | self._own_sources(experiment, changes))
        ]
        extra = {
            run.sources
            for run in others
            if run.id not in supervised and ("source" in experiment.free or experiment.name in run.experiments)
        }
        started = {run.sources for run in others}
        sources = [source for source in own if source in started or self._own_sources(experiment, changes)]
        sources += sorted(extra - {*own})
        rows = [[run for run in runs if sources and (row.supervised or run.sources in sources)] for row, runs in paired]
        asked = {run.id for runs in rows for run in runs if experiment.name in run.experiments}
        return Placement(experiment, changes, sources, rows, asked)

    @staticmethod
    def _own_sources(experiment: Experiment, changes: Changes) -> set[str]:
        """On its own benchmark a table shows all its sources, also those with no run yet."""
        return set(experiment.sources) if changes["benchmark"] == experiment.settings.get("benchmark") else set()

    def _changes(self, experiment: Experiment, row: Row, run: FinishedRun, asked: bool) -> Changes | None:
        """What sets the run apart from the row, or None if it is not that row's.

        A run that the experiment did not ask for must have every setting that the file names, and the same method.
        """
        if row.adaptation != (run.target is not None):
            return None
        loose = [g for g in GROUPS if g not in experiment.axes and (asked or g in experiment.free) and g != "logger"]
        chosen = {"benchmark": run.choices["benchmark"]}
        settings = experiment.row_settings(row, chosen | {group: run.choices[group] for group in loose})
        actual = {**run.protocol, **run.choices}
        for key, value in protocol(settings).items():
            binding = key_of(key) in experiment.axes or not (asked or key in experiment.free)
            if binding and actual.get(key_of(key)) != value:
                return None
        for group in loose:
            reference = self._reference(experiment, row, chosen)
            if reference and reference["choices"][group] != run.choices[group]:
                chosen[group] = run.choices[group]
        reference = self._reference(experiment, row, chosen)
        if reference is None or any(reference["choices"][g] != run.choices[g] for g in experiment.axes & {*GROUPS}):
            return None
        expected = protocol(reference)
        changes = {key: actual.get(key) for key in expected | run.protocol if expected.get(key) != actual.get(key)}
        for key in changes:
            if key in experiment.axes or not (asked or key in experiment.free or not key.startswith(_WHAT_A_METHOD_IS)):
                return None
        return chosen | changes

    def _fill(self, experiment: Experiment, changes: Changes) -> list[list[FinishedRun]]:
        chosen = {key: value for key, value in changes.items() if key in GROUPS}
        values = {key: value for key, value in changes.items() if key not in GROUPS}

        def runs(row: Row) -> list[FinishedRun]:
            # Composing is slow, so rows that no run could fill are spared it.
            wanted = protocol(row.settings).items()
            possible = not row.quoted and any(
                all(run.choices.get(key, run.protocol.get(key_of(key))) == value for key, value in wanted)
                for run, *_ in self._alike.values()
            )
            reference = self._reference(experiment, row, chosen) if possible else None
            if reference is None:
                return []
            expected = protocol(reference)
            # A change to one method's setting leaves the rows of other methods as they are.
            own = {
                k: v for k, v in values.items() if k in expected or not k.startswith((*_WHAT_A_METHOD_IS, "backbone."))
            }
            return self._with(expected | values, row) or self._with(expected | own, row)

        return [runs(row) for row in experiment.rows]

    def _with(self, settings: Protocol, row: Row) -> list[FinishedRun]:
        return self._alike.get(
            (frozenset(item for item in settings.items() if item[1] is not None), row.adaptation), []
        )

    def _reference(self, experiment: Experiment, row: Row, chosen: Mapping[str, str]) -> Config | None:
        """None where the row can't be composed: the run may come from config files that are not at hand."""
        overrides = as_overrides(experiment.row_settings(row, chosen))
        key = repr(sorted(overrides.values()))
        if key not in self._references:
            try:
                self._references[key] = self.compose(overrides)
            except UserError:
                self._references[key] = None
        return self._references[key]
