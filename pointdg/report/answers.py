"""Which objects each run got right, from predictions.csv, and how its scores move when they are drawn again."""

import csv
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pointdg.files import as_text
from pointdg.report.finished import FinishedRun
from pointdg.report.intervals import resampling_errors
from pointdg.runs import PREDICTIONS
from pointdg.specs import digest

# A run, a domain, and "overall", "class mean" or "class:NAME".
Score = tuple[FinishedRun, str, str]


@dataclass(frozen=True)
class Answers:
    """`objects` is a digest of their domain, names and classes, in order."""

    objects: str
    classes: np.ndarray
    correct: np.ndarray


@dataclass(frozen=True)
class Resampled:
    objects: str
    errors: np.ndarray


def read_answers(run: FinishedRun) -> Iterator[tuple[str, Answers]]:
    """By domain. Those that are missing, damaged or at odds with results.json are left out."""
    rows = defaultdict(list)
    try:
        with (run.folder / PREDICTIONS).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file, restval=""):
                rows[row["domain"]].append((row["object"], row["class"], row["predicted"]))
    except (OSError, ValueError, KeyError, csv.Error):
        return
    for domain, scores in run.results["accuracy"].items():
        if len(found := rows[as_text(domain)]) == scores["count"] > 0:
            names, classes, predicted = zip(*found, strict=True)
            correct = np.array(classes) == np.array(predicted)
            if correct.sum() == np.trace(scores["confusion"]):
                yield domain, Answers(digest(domain, names, classes), np.array(classes), correct)


def resample(scores: Collection[Score]) -> dict[Score, Resampled]:
    """For those of the scores that have predictions."""
    answers = {run: dict(read_answers(run)) for run in {run for run, _, _ in scores}}
    alike: dict[tuple[str, str], dict[Score, Answers]] = defaultdict(dict)
    for run, domain, measure in scores:
        if found := answers[run].get(domain):
            alike[found.objects, measure][run, domain, measure] = found
    resampled: dict[Score, Resampled] = {}
    for (objects, measure), members in alike.items():
        classes = next(iter(members.values())).classes
        counted = classes == as_text(measure.removeprefix("class:")) if measure.startswith("class:") else slice(None)
        correct = np.stack([each.correct[counted] for each in members.values()])
        if correct.size:
            labels = np.unique(classes, return_inverse=True)[1][counted]
            errors = resampling_errors(correct, labels, measure == "class mean", seed=int(objects, 16))
            resampled |= {score: Resampled(objects, row) for score, row in zip(members, errors, strict=True)}
    return resampled
