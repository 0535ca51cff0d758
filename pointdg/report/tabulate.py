"""Turns the runs placed in an experiment into its table."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pointdg.config.experiments import Experiment, Row
from pointdg.errors import UserError
from pointdg.report.comparison import Contender, Sample, compare
from pointdg.report.finished import FinishedRun
from pointdg.report.records import Placement, Record
from pointdg.report.table import (
    MEANING,
    ORACLE,
    PUBLISHED,
    PUBLISHED_ORACLE,
    Cell,
    Confusion,
    Key,
    Line,
    Scoring,
    Table,
    comparison_notes,
    left_out,
    pretrained_weights,
    pretraining_notes,
    validation_accuracy,
)

Sources = tuple[str, ...]
Pair = tuple[Sources, str]

_MEASURES = ("overall", "class mean", ORACLE)
_CHOSEN = {
    "source_val": "the checkpoint that is best on source validation",
    "last": "the last checkpoint",
    "last_five": "the mean of the last five epochs",
    "mmd_plateau": "the checkpoint at which the MMD settled",
}


@dataclass(frozen=True)
class Column:
    """The mean over `pairs` of source and target. With `only`, it shows that one figure in place of all measures."""

    title: str
    pairs: tuple[Pair, ...]
    only: str | None = None


def tabulate(placement: Placement, trust_official: bool = False, baseline: str = "") -> list[Table]:
    """One table, or with a column per class, one for each source and target. `baseline` beats the experiment's."""
    experiment, runs, own = placement.experiment, placement.runs, placement.record.own_benchmark
    verdicts = {run.results["data"]["official"] for run in runs}
    official = own and verdicts <= ({True, None} if trust_official else {True})
    targets = {sources: _targets(placement, sources, own) for sources in placement.sources}
    notes = [*_notes(placement, official, unverified=own and False not in verdicts)]
    # The papers' letters stand for the papers' data.
    shown = {name for sources, names in targets.items() for name in (*sources, *names)}
    short = {name: letter for name, letter in experiment.short.items() if name in shown and official}
    notes += [", ".join(f"{letter} is {name}" for name, letter in short.items()) + "."] if short else []
    if "classes" not in experiment.columns:
        return [_table(placement, experiment.title, [*_columns(experiment, targets, short)], official, notes, baseline)]
    tables = []
    for pair in [(sources, target) for sources, names in targets.items() for target in names]:
        classes = next((run for run in runs if run.sources == pair[0]), runs[0]).results["classes"]
        columns = [Column(name, (pair,), f"class:{name}") for name in classes]
        columns += [Column(f"[{measure}]", (pair,), measure) for measure in ("class mean", "overall", ORACLE)]
        title = f"{experiment.title} ({_title(pair, short)})"
        tables.append(_table(placement, title, columns, False, notes, baseline))
    return tables


def _targets(placement: Placement, sources: Sources, own: bool) -> list[str]:
    runs = [run for run in placement.runs if run.sources == sources]
    domains = [domain for run in runs or placement.runs for domain in run.results["accuracy"]]
    domains += placement.experiment.targets if own else []
    return placement.experiment.targets_among([name for name in dict.fromkeys(domains) if name not in sources], own)


def _named(domains: Sources, short: Mapping[str, str]) -> str:
    return "+".join(short.get(domain, domain) for domain in domains)


def _title(pair: Pair, short: Mapping[str, str]) -> str:
    return f"{_named(pair[0], short)} → {_named(pair[1:], short)}"


def _columns(
    experiment: Experiment, targets: Mapping[Sources, Sequence[str]], short: Mapping[str, str]
) -> Iterator[Column]:
    kinds = experiment.columns
    for sources, names in targets.items():
        pairs, itself = tuple((sources, name) for name in names), tuple((sources, name) for name in sources)
        of = f" ({_named(sources, short)})" if len(targets) > 1 else ""
        if "pairs" in kinds:
            yield from (Column(_title(pair, short), (pair,)) for pair in pairs)
        if "average" in kinds and len(pairs) > ("pairs" in kinds):
            yield Column(f"Average{of}", pairs)
        if "source" in kinds:
            yield Column(f"Source{of}", itself)
        if "objects" in kinds:
            yield Column(f"Training objects{of}", itself, "objects")
    every = tuple((sources, name) for sources, names in targets.items() for name in names)
    if "grand_average" in kinds and len(every) > ("pairs" in kinds):
        yield Column("Average of all", every)


def _table(
    placement: Placement, title: str, columns: Sequence[Column], official: bool, notes: list[str], baseline: str
) -> Table:
    experiment = placement.experiment
    lines, contenders, confusions, scorings = [], [], [], []
    pairs = [pair for column in columns for pair in column.pairs]
    pairs += [(sources, source) for sources, _ in pairs for source in sources]
    for row, runs in zip(experiment.rows, placement.rows, strict=True):
        if row.quoted and not official:
            continue
        cells, comparable = _measured(experiment, row, runs, columns)
        cells |= _published(experiment, row, columns) if official else {}
        contenders.append(Contender(() if row.quoted else row.names, runs, comparable, row.supervised))
        adapted = row.adaptation or any(run.results["setting"] == "adaptation" for run in runs)
        setting = "supervised" if row.supervised else "adaptation" if adapted else "generalization"
        if any(scores["role"] == "transductive" for run in runs for scores in run.results["accuracy"].values()):
            setting = "transductive"
        shown = dict.fromkeys(run for pair in pairs for run in _by_seed(row, runs, pair).values())
        # A supervised row validates on the targets.
        validation = None if row.supervised else validation_accuracy([*shown])
        lines.append(Line((*row.labels, setting), cells, row.quoted, pretrained_weights(runs), validation))
        for pair in dict.fromkeys(pairs):
            if scored := [*_by_seed(row, runs, pair).values()]:
                name, column = ", ".join(row.labels), _title(pair, {})
                scorings.append(Scoring(name, column, scored, pair[1]))
                confusions += [] if pair[1] in pair[0] else [Confusion.of(name, column, scored, pair[1])]
    standings = compare(contenders, [*filter(None, [baseline, experiment.baseline])])
    lines = [replace(line, **vars(standing)) for line, standing in zip(lines, standings, strict=True)]
    notes = [notes[0], *comparison_notes(lines), *notes[1:]]
    untrained = {each.names[0] for each in contenders if each.names and not each.figures}
    for name in untrained & {standing.baseline for standing in standings}:
        notes.append(f"There are no differences from the baseline {name}, which has no finished run.")
    labels = [*experiment.labels, "Setting"]
    if {line.labels[-1] for line in lines} == {"generalization"}:
        labels, lines = labels[:-1], [replace(line, labels=line.labels[:-1]) for line in lines]
    titles = [column.title for column in columns]
    names, runs = [name for each in contenders for name in each.names], placement.runs
    last_five = any(_last_five(experiment, run) for run in runs)
    return Table(experiment.name, title, labels, titles, lines, notes, runs, confusions, scorings, names, last_five)


def _by_seed(row: Row, runs: Sequence[FinishedRun], pair: Pair) -> dict[int, FinishedRun]:
    sources, domain = pair
    return {
        run.config["seed"]: run
        for run in runs
        if run.sources == ((domain,) if row.supervised else sources)
        and (run.config["target"] in (None, domain))
        and domain in run.results["accuracy"]
    }


def _measured(
    experiment: Experiment, row: Row, runs: Sequence[FinishedRun], columns: Sequence[Column]
) -> tuple[dict[Key, Cell], dict[Key, dict[int, Sample]]]:
    """The cells, and the seeds of those that can be compared. An oracle has no predictions, and is no result.

    An average is taken seed by seed, over the seeds that have all of its parts.
    """
    cells, comparable = {}, dict[Key, dict[int, Sample]]()
    for column in columns:
        parts = [(_by_seed(row, runs, pair), pair[1]) for pair in column.pairs]
        for measure in [column.only] if column.only else _MEASURES:
            samples, key = {}, (column.title, "overall" if column.only else measure)
            for seed in sorted({run.config["seed"] for run in runs}):
                scores = [(part[seed], domain, measure) for part, domain in parts if seed in part]
                figures = [_figure(experiment, *score) for score in scores]
                if len(known := [figure for figure in figures if figure is not None]) == len(parts):
                    samples[seed] = Sample(statistics.fmean(known), scores)
            if samples:
                values = tuple(sample.value for sample in samples.values())
                cells[key] = Cell(values, digits=0 if measure == "objects" else 1)
                comparable |= {} if measure in (ORACLE, "objects") else {key: samples}
    return cells, comparable


def _last_five(experiment: Experiment, run: FinishedRun) -> bool:
    return experiment.reported == "last_five" and run.config["selection"] == "last" and run.config["track_targets"]


def _figure(experiment: Experiment, run: FinishedRun, domain: str, measure: str) -> float | None:
    scores, tracked = run.results["accuracy"][domain], run.results["tracked"].get(domain)
    if measure == "objects":
        return run.results["data"].get("training_objects")
    if measure.startswith("class:"):
        return scores["per_class"].get(measure.removeprefix("class:"))
    if measure == ORACLE:
        return tracked["oracle"]["overall"] if tracked else None
    if _last_five(experiment, run) and domain not in run.sources and not tracked:
        return None  # The target has changed since training.
    figures = tracked["last_five"] if tracked and _last_five(experiment, run) else scores
    return figures["overall"] if measure == "overall" else figures["class_mean"]


def paper_columns(experiment: Experiment) -> list[Column]:
    """The columns that a row's published figures stand in."""
    targets: dict[Sources, list[str]] = {
        (name,): [other for other in experiment.targets if other != name] for name in experiment.sources
    }
    return [*_columns(experiment, targets, {})]


def _published(experiment: Experiment, row: Row, columns: Sequence[Column]) -> dict[Key, Cell]:
    titles, cells = {(column.pairs, column.only): column.title for column in columns}, {}
    theirs = paper_columns(experiment)
    for measure, figures in ((PUBLISHED, row.published), (PUBLISHED_ORACLE, row.published_oracle)):
        if figures and len(figures) != len(theirs):
            raise UserError(f"In {experiment.name}, the row {row.label!r} needs {len(theirs)} published figures.")
        for column, figure in zip(theirs, figures, strict=False):
            if figure is not None and (column.pairs, column.only) in titles:
                cells[titles[column.pairs, column.only], measure] = Cell((figure,), quoted=True)
    return cells


def _notes(placement: Placement, official: bool, unverified: bool) -> Iterator[str]:
    experiment, runs = placement.experiment, placement.runs
    rules = {_CHOSEN["last_five" if _last_five(experiment, run) else run.config["selection"]] for run in runs}
    splits = {each["split"] for run in runs for each in run.results["accuracy"].values() if each["role"] != "source"}
    objects = " or ".join("objects" if split == "all" else f"{split} split" for split in sorted(splits or ["test"]))
    yield f"Accuracy in % on each target's {objects}, of {' or '.join(sorted(rules))}. {MEANING}"
    yield from pretraining_notes(runs)
    yield from left_out(runs)
    counts = {
        (name, each["count"])
        for run in runs
        for name, each in run.results["accuracy"].items()
        if each["role"] != "source"
    }
    for name in sorted({name for name, count in counts if any(name == other and count != n for other, n in counts)}):
        yield f"The rows are not scored on the same objects of {name}. data.target_split=test gives all the same."
    if any(
        run.config["track_targets"] and {*run.results["accuracy"]} - {*run.results["tracked"], *run.sources}
        for run in runs
    ):
        yield "A target that has changed since training has no figures from its epochs. --retrain would give them."
    if any(run.results["tracked"] for run in runs):
        yield "The oracle is the overall accuracy of the epoch that is best on that target: a bound, not a result."
    if any(row.adaptation for row in experiment.own_rows):
        yield "Adaptation trains on the target's unlabelled training split, with one model for each target."
    if experiment.protocol:
        yield experiment.protocol
    yield f"Data: {runs[0].data_name}{', the official release' if official else ''}."
    yield from placement.record.change_notes()
    if official and any(row.published for row in experiment.rows):
        yield f"Published figures are quoted from the paper, not reproduced. {experiment.published_note}".strip()
    elif any(row.published for row in experiment.rows):
        quoted = ", ".join(row.labels[0] for row in experiment.rows if row.quoted)
        omitted = f"The published figures{f' and the quoted rows ({quoted})' if quoted else ''} are left out"
        if unverified:
            yield f"{omitted}: this data can't be checked against the official release. If it is that, add --official."
        else:
            yield f"{omitted}: this is not the official release of the paper's data."
    yield from experiment.notes


def parameter_table(record: Record) -> Table:
    experiment, column, lines = record.experiment, "Million parameters", []
    for row in experiment.rows:
        cells = {}
        if row.published and (figure := row.published[0]) is not None:
            cells[column, PUBLISHED] = Cell((figure,), quoted=True)
        if count := record.counts.get(", ".join(row.labels)):
            cells[column, "counted"] = Cell((count / 1e6,), digits=2)
        lines.append(Line(row.labels, cells))
    notes = ["Counted with 10 classes. Published figures are quoted from the paper.", *experiment.notes]
    return Table(
        experiment.name, experiment.title, experiment.labels, [column], lines, [*notes, *record.change_notes()]
    )
