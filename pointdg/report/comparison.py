"""Sets a table's rows against their baseline and against the best."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pointdg.report.answers import Resampled, Score, resample
from pointdg.report.finished import FinishedRun
from pointdg.report.intervals import paired_interval
from pointdg.report.table import Difference, Key


@dataclass(frozen=True)
class Sample:
    """One seed's figure, and the scores that it is the mean of."""

    value: float
    scores: Sequence[Score]


Seeds = Mapping[int, Sample]


@dataclass(frozen=True, eq=False)
class Contender:
    """A row. It is shown by the first of its `names`. A `supervised` one trained on the target, so it is no rival."""

    names: Sequence[str]
    runs: Sequence[FinishedRun]
    figures: Mapping[Key, Seeds]
    supervised: bool = False

    def choice(self, group: str) -> str | None:
        return self.runs[0].config["choices"][group] if self.runs else None


@dataclass
class Standing:
    """`best` has the figures in which a row is the best, or can't be told from it."""

    baseline: str = ""
    differences: dict[Key, Difference] = field(default_factory=dict)
    best: set[Key] = field(default_factory=set)


def compare(rows: Sequence[Contender], baselines: Sequence[str] = ()) -> list[Standing]:
    """The first of the `baselines` that names a row is used."""
    standings = {row: Standing() for row in rows}
    scored = [row for row in rows if row.figures]
    if len(scored) < 2:
        return [*standings.values()]
    samples = (sample for row in scored for seeds in row.figures.values() for sample in seeds.values())
    resampled = resample({score for sample in samples for score in sample.scores})

    candidates = _baselines(rows, baselines)
    for row in scored:
        base = next((each for each in candidates if each.choice("backbone") == row.choice("backbone")), candidates[0])
        standings[row].baseline = base.names[0]
        for key in row.figures.keys() & base.figures.keys() if base is not row else ():
            if found := difference(row.figures[key], base.figures[key], resampled):
                standings[row].differences[key] = found
    for key in {key for row in scored for key in row.figures}:
        rivals = {row: row.figures[key] for row in scored if key in row.figures and not row.supervised}
        for row in _best(rivals, resampled):
            standings[row].best.add(key)
    return [*standings.values()]


def _baselines(rows: Sequence[Contender], named: Sequence[str]) -> list[Contender]:
    """There may be one for each backbone."""
    for name in named:
        if found := [row for row in rows if name in row.names]:
            return found
    rivals = [row for row in rows if row.figures and not row.supervised] or [row for row in rows if row.figures]
    return [row for row in rivals if row.choice("method") == "source_only"] or rivals[:1]


def _best(rivals: Mapping[Contender, Seeds], resampled: Mapping[Score, Resampled]) -> Collection[Contender]:
    """None unless every rival has an interval against the best, since the ties would not be known."""
    if len(rivals) < 2:
        return []
    top = max(rivals, key=lambda row: statistics.fmean(sample.value for sample in rivals[row].values()))
    gaps = {row: difference(seeds, rivals[top], resampled) for row, seeds in rivals.items()}
    highs = {row: gap.interval[1] for row, gap in gaps.items() if gap and gap.interval}
    return [row for row, high in highs.items() if high >= 0] if len(highs) == len(rivals) else []


def difference(ours: Seeds, theirs: Seeds, resampled: Mapping[Score, Resampled]) -> Difference | None:
    """Over the seeds that both have. It has an interval only if both have predictions for the same objects."""
    pairs = [(ours[seed], theirs[seed]) for seed in sorted(ours.keys() & theirs.keys())]
    if not pairs:
        return None
    values, errors = tuple(one.value - other.value for one, other in pairs), []
    for scores in (both for one, other in pairs for both in zip(one.scores, other.scores, strict=True)):
        first, second = map(resampled.get, scores)
        if not (first and second and first.objects == second.objects):
            return Difference(values)
        errors.append(first.errors - second.errors)
    return Difference(values, interval=paired_interval(values, np.mean(errors, 0)))
