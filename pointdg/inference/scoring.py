"""Runs a model over objects, once each, and turns its answers into accuracies."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pointdg.data.batches import Objects
from pointdg.data.domains import Seen
from pointdg.data.held_out import TestSet
from pointdg.inference.calibration import calibration_error
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import BATCH_SIZE, Answers, Classifier, finite
from pointdg.inference.scores import Rejection, Scores, Tally


@torch.no_grad()
def outputs(function: Callable[[Tensor], Tensor], objects: Objects, device: torch.device) -> Tensor:
    """The function of every object's points, in order, on the CPU."""
    chunks = objects.chunks(BATCH_SIZE)
    return finite(torch.cat([function(chunk.points().to(device)).float().cpu() for chunk in chunks]))


def answers_for(classifier: Classifier, objects: Objects) -> Answers:
    return classifier.all_answers(chunk.readings() for chunk in objects.chunks(BATCH_SIZE))


def as_read(objects: Objects, answers: Answers) -> Objects:
    """With the points that the model took for each object."""
    if all(domain.readings is None for domain in objects.domains):
        return objects
    chunks = zip(objects.chunks(BATCH_SIZE), answers.reading.split(BATCH_SIZE), strict=True)
    return objects.showing(torch.cat([each.readings()[torch.arange(len(each)), chosen] for each, chosen in chunks]))


def accuracies(guesses: Tensor, objects: Objects, classes: Sequence[str], rejects: bool = False) -> Tally:
    columns = len(classes) + rejects
    cells = torch.from_numpy(objects.labels) * columns + guesses
    confusion = cells.bincount(minlength=len(classes) * columns).view(len(classes), -1)
    counts = zip(classes, confusion.diag().tolist(), confusion.sum(1).tolist(), strict=True)
    per_class = {name: 100 * correct / total for name, correct, total in counts if total}
    return {
        "overall": 100 * int(confusion.trace()) / len(objects),
        "class_mean": sum(per_class.values()) / len(per_class),
        "per_class": per_class,
        "confusion": confusion.tolist(),
        "count": len(objects),
    }


def describe(classifier: Classifier, answers: Answers, test: TestSet) -> Scores:
    """The confidence is that of the likeliest class, also where the object is rejected."""
    confidence, likeliest = answers.logits.softmax(1).max(1)
    return {
        **accuracies(answers.guesses, test.objects, classifier.classes, classifier.rejects),
        "mean_confidence": float(confidence.mean()),
        "calibration_error": calibration_error(confidence, likeliest == torch.from_numpy(test.objects.labels)),
        "split": test.split,
        "role": test.role,
        "other_classes": len(test.others),
        "notes": test.notes,
    }


class Judged(NamedTuple):
    """By domain: the answers for the objects of the model's classes, and the scores."""

    answers: dict[str, Answers]
    accuracy: dict[str, Scores]
    rejection: dict[str, Rejection]


def judge(classifier: Classifier, tests: Mapping[str, TestSet]) -> Judged:
    answers = {domain: answers_for(classifier, test.objects) for domain, test in tests.items() if test.objects}
    accuracy = {domain: describe(classifier, found, tests[domain]) for domain, found in answers.items()}
    rejection = {
        domain: Rejection(
            known=len(test.objects),
            known_rejected=int((~answers[domain].known).sum()) if test.objects else 0,
            unknown=len(test.others),
            unknown_rejected=int((~answers_for(classifier, test.others).known).sum()) if test.others else 0,
        )
        for domain, test in tests.items()
        if classifier.rejects
    }
    return Judged(answers, accuracy, rejection)


def seen_by(checkpoint: Checkpoint) -> Seen:
    record = checkpoint.training
    arrays = record["labelled"].numpy(), record["grouped"].numpy(), record["unlabelled"].numpy()
    return Seen(record["sources"], record["seen"], *arrays, record["complete"])
