"""Runs a model over objects, once each, and turns its answers into accuracies."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics.functional.classification import multiclass_confusion_matrix

from pointdg.checkpoint import Checkpoint
from pointdg.classifier import BATCH_SIZE
from pointdg.data.batches import Objects
from pointdg.experiment.domains import TestSet


@torch.no_grad()
def outputs(function: Callable[[Tensor], Tensor], objects: Objects, device: torch.device) -> Tensor:
    """The function of every object's points, in order, on the CPU."""
    return torch.cat([function(chunk.points().to(device)).float().cpu() for chunk in objects.chunks(BATCH_SIZE)])


def accuracies(logits: Tensor, objects: Objects, classes: Sequence[str]) -> dict[str, Any]:
    """In percent. The class mean is over the classes present; the confusion matrix has a row per true class."""
    confusion = multiclass_confusion_matrix(logits.argmax(1), torch.from_numpy(objects.labels), len(classes))
    counts = zip(classes, confusion.diag().tolist(), confusion.sum(1).tolist(), strict=True)
    per_class = {name: 100 * correct / total for name, correct, total in counts if total}
    return {
        "overall": 100 * int(confusion.trace()) / len(objects),
        "class_mean": sum(per_class.values()) / len(per_class),
        "per_class": per_class,
        "confusion": confusion.tolist(),
        "count": len(objects),
    }


def role(domain: str, checkpoint: Checkpoint) -> str:
    """`adapted` is any domain but the sources that training saw, also by way of another checkpoint."""
    if domain in checkpoint.training["sources"]:
        return "source"
    return "adapted" if domain in checkpoint.training["seen"] else "unseen"


def describe(logits: Tensor, domain: str, test: TestSet, checkpoint: Checkpoint) -> dict[str, Any]:
    """One domain's entry under `accuracy`."""
    return accuracies(logits, test.objects, checkpoint.classes) | {
        "split": test.split,
        "role": role(domain, checkpoint),
        "other_classes": len(test.clouds) - len(test.objects),
    }
