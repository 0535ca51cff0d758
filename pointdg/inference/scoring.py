"""Runs a model over objects, once each, and turns its answers into accuracies."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pointdg.data.batches import Objects
from pointdg.data.domains import Seen
from pointdg.data.held_out import TestSet
from pointdg.inference.calibration import calibration_error
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import BATCH_SIZE, finite
from pointdg.inference.scores import Scores, Tally


@torch.no_grad()
def outputs(function: Callable[[Tensor], Tensor], objects: Objects, device: torch.device) -> Tensor:
    """The function of every object's points, in order, on the CPU."""
    chunks = objects.chunks(BATCH_SIZE)
    return finite(torch.cat([function(chunk.points().to(device)).float().cpu() for chunk in chunks]))


def accuracies(logits: Tensor, objects: Objects, classes: Sequence[str]) -> Tally:
    cells = torch.from_numpy(objects.labels) * len(classes) + logits.argmax(1)
    confusion = cells.bincount(minlength=len(classes) ** 2).view(len(classes), -1)
    counts = zip(classes, confusion.diag().tolist(), confusion.sum(1).tolist(), strict=True)
    per_class = {name: 100 * correct / total for name, correct, total in counts if total}
    return {
        "overall": 100 * int(confusion.trace()) / len(objects),
        "class_mean": sum(per_class.values()) / len(per_class),
        "per_class": per_class,
        "confusion": confusion.tolist(),
        "count": len(objects),
    }


def describe(logits: Tensor, test: TestSet, classes: Sequence[str]) -> Scores:
    confidence, correct = logits.softmax(1).amax(1), logits.argmax(1) == torch.from_numpy(test.objects.labels)
    return {
        **accuracies(logits, test.objects, classes),
        "mean_confidence": float(confidence.mean()),
        "calibration_error": calibration_error(confidence, correct),
        "split": test.split,
        "role": test.role,
        "other_classes": test.other_classes,
        "notes": test.notes,
    }


def seen_by(checkpoint: Checkpoint) -> Seen:
    record = checkpoint.training
    arrays = record["labelled"].numpy(), record["grouped"].numpy(), record["unlabelled"].numpy()
    return Seen(record["sources"], record["seen"], *arrays, record["complete"])
