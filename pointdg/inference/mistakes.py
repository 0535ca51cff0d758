"""The objects that a model gets wrong with the most confidence, with enough of their points to draw them."""

import io
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch

from pointdg.data.batches import Objects
from pointdg.data.units import radii_of
from pointdg.errors import UserError
from pointdg.files import write_bytes
from pointdg.inference.classifier import Answers
from pointdg.inference.scores import UNKNOWN

KEPT = 24
_MOST_POINTS = 1024


@dataclass(frozen=True)
class Mistake:
    name: str
    true_class: str
    predicted: str
    confidence: float
    points: np.ndarray


def find_mistakes(answers: Answers, objects: Objects, classes: Sequence[str], most: int = KEPT) -> list[Mistake]:
    """The most confident first, and the rejected last."""
    confidence, guesses = answers.logits.double().softmax(1).amax(1).numpy(), answers.guesses.numpy()
    order = np.argsort(-confidence * answers.known.numpy(), kind="stable")
    wrong = order[guesses[order] != objects.labels[order]][:most]
    if not len(wrong):
        return []
    drawn, named = np.random.default_rng(0).permutation(objects.num_points)[:_MOST_POINTS], [*classes, UNKNOWN]
    clouds = objects[wrong].readings()[torch.arange(len(wrong)), answers.reading[wrong]].numpy()
    clouds /= radii_of(clouds)[:, None, None]
    return [
        Mistake(name, classes[objects.labels[index]], named[guesses[index]], float(confidence[index]), points[drawn])
        for index, name, points in zip(wrong, objects[wrong].names(), clouds, strict=True)
    ]


def write_mistakes(path: Path, by_domain: Mapping[str, Sequence[Mistake]]) -> None:
    listed = [(domain, each) for domain, mistakes in by_domain.items() for each in mistakes]
    rows = [[domain, each.name, each.true_class, each.predicted, each.confidence] for domain, each in listed]
    points = np.array([each.points for _, each in listed], np.float16)
    np.savez_compressed(content := io.BytesIO(), rows=json.dumps(rows), points=points)
    write_bytes(path, content.getvalue())


def read_mistakes(path: Path, domain: str) -> list[Mistake]:
    """Empty if there is no such file, as in a run of format 1 or 2."""
    if not path.exists():
        return []
    try:
        with np.load(io.BytesIO(path.read_bytes())) as stored:
            listed = zip(json.loads(str(stored["rows"])), stored["points"].astype(np.float32), strict=True)
            return [
                Mistake(name, true_class, predicted, confidence, points)
                for (its_domain, name, true_class, predicted, confidence), points in listed
                if its_domain == domain
            ]
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged. Delete the results.json beside it, and run its command again.") from error
