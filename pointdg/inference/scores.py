"""What scoring a model gives, as results.json and `evaluate --json` hold it."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

# What tables call the answer "none of these".
UNKNOWN = "unknown"


class Accuracy(TypedDict):
    """In percent. The class mean is over the classes present."""

    overall: float
    class_mean: float


class Corrupted(Accuracy):
    corruption: str
    strength: float


class Tally(Accuracy):
    """The confusion matrix has a row for each true class."""

    per_class: dict[str, float]
    confusion: list[list[int]]
    count: int


class Scores(Tally):
    """`other_classes` counts the objects of classes that the model lacks. `notes` tell what else was left out.

    `mean_confidence` and `calibration_error` are fractions, and None in the results of formats 1 and 2.
    """

    mean_confidence: float | None
    calibration_error: float | None
    split: str
    role: str
    other_classes: int
    notes: list[str]
    robustness: NotRequired[list[Corrupted]]


class Scored(TypedDict):
    """`unscored` has the reason for each domain that has no score."""

    format_version: int
    classes: list[str]
    accuracy: dict[str, Scores]
    unscored: dict[str, str]


class Evaluation(Scored):
    votes: int
    temperature: float


FORMAT_VERSION = 3


def omissions(scored: Scored) -> Iterator[str]:
    """A sentence for everything that is missing from the scores."""
    for domain, scores in scored["accuracy"].items():
        if scores["other_classes"]:
            yield f"{domain}: {scores['other_classes']} objects of classes that the model lacks were left out."
        if scores["role"] == "transductive":
            yield f"{domain} is transductive: training saw scored objects, without their labels."
        yield from (f"{domain}: {note}." for note in scores["notes"])
    yield from (f"{domain} was not scored: {reason}." for domain, reason in scored["unscored"].items())
