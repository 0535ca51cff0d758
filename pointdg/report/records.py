"""What a sweep writes down: the table that it was asked for, and which run fills which of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from pointdg.config.experiments import Experiment, Row
from pointdg.config.schema import checked
from pointdg.errors import UserError
from pointdg.report.finished import FinishedRun, by_data
from pointdg.runs import read_json, write_json
from pointdg.specs import digest

TABLES = ".tables"


@dataclass
class Record:
    """`changes` are the overrides that set it apart from the experiment's file.

    `slots` has the id of the run for each row, source, target and seed, the latest last. A table of parameters
    has `counts` instead.
    """

    experiment: Experiment
    benchmark: str
    root: str | None
    changes: dict[str, str]
    slots: dict[str, str] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    @property
    def own_benchmark(self) -> bool:
        return self.benchmark == self.experiment.settings.get("benchmark")

    @property
    def file_name(self) -> str:
        experiment = self.experiment
        variant = digest(self.benchmark, self.root, self.changes, experiment.settings, experiment.when)
        return f"{experiment.name}-{variant}.json"

    def fill(self, row: Row, sources: Sequence[str], target: str | None, seed: int, run_id: str) -> None:
        self.slots[f"{_key(row)} {digest([*sources], target)} {seed}"] = run_id

    def change_notes(self) -> list[str]:
        changed = " ".join(f"{key}={value}" for key, value in self.changes.items())
        return [f"Changed from the experiment: {changed}"] if changed else []

    def save(self, parent: Path) -> None:
        """Beside what earlier sweeps of the same table wrote."""
        path = parent / TABLES / self.file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(".lock")):
            try:
                earlier = read_record(path)
            except UserError:
                earlier = self
            slots = {slot: run for slot, run in earlier.slots.items() if slot not in self.slots} | self.slots
            write_json(path, asdict(self) | {"slots": slots, "counts": earlier.counts | self.counts})


def _key(row: Row) -> str:
    return digest(row.labels, row.settings, row.adaptation, row.supervised)


def read_record(path: Path) -> Record:
    stored = read_json(path)
    try:
        return checked(Record, stored)
    except UserError as error:
        raise UserError(f"{path} is damaged. Run its sweep again.") from error


@dataclass
class Placement:
    """`rows` has the runs of each of the experiment's rows, all on the same data."""

    record: Record
    rows: list[list[FinishedRun]]

    @property
    def experiment(self) -> Experiment:
        return self.record.experiment

    @property
    def runs(self) -> list[FinishedRun]:
        return [*dict.fromkeys(run for runs in self.rows for run in runs)]

    @property
    def sources(self) -> list[tuple[str, ...]]:
        """On its own benchmark a table shows all its sources, also those with no run yet."""
        rows = zip(self.experiment.rows, self.rows, strict=True)
        started = {run.sources for row, runs in rows if not row.supervised for run in runs}
        domains = {domain for run in self.runs for domain in run.results["accuracy"]}
        own = self.experiment.sources if self.record.own_benchmark else self.experiment.sources_among(domains)
        shown: list[tuple[str, ...]] = [
            (name,) for name in own if self.record.own_benchmark or not started or (name,) in started
        ]
        return shown + sorted(started - {*shown})


def placements(record: Record, runs: Sequence[FinishedRun]) -> Iterator[Placement]:
    """One for each set of data that the record's runs were made on."""
    ids = {*record.slots.values()}
    for group in by_data([run for run in runs if run.results["id"] in ids]):
        by_id = {run.results["id"]: run for run in group}
        cells: dict[tuple[str, str], list[FinishedRun]] = {}
        for slot, run_id in reversed(record.slots.items()):
            row, domains, _ = slot.split()
            # A seed from before an edit to the code or to conf/ is not averaged with those after it.
            if run_id in by_id and all(map(by_id[run_id].is_other_seed_of, cells.setdefault((row, domains), []))):
                cells[row, domains].append(by_id[run_id])
        rows = [
            [run for (key, _), cell in cells.items() if key == _key(row) for run in cell]
            for row in record.experiment.rows
        ]
        if any(rows):
            yield Placement(record, rows)
