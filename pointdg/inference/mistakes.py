"""The objects that a model gets wrong with the most confidence, with enough of their points to draw them."""

import io
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from torch import Tensor

from pointdg.data.batches import Objects
from pointdg.errors import UserError
from pointdg.files import write_bytes

KEPT = 24
_MOST_POINTS = 1024


@dataclass(frozen=True)
class Mistake:
    name: str
    true_class: str
    predicted: str
    confidence: float
    points: np.ndarray


def find_mistakes(logits: Tensor, objects: Objects, classes: Sequence[str], most: int = KEPT) -> list[Mistake]:
    """The most confident first."""
    confidence, guesses = logits.double().softmax(1).amax(1).numpy(), logits.argmax(1).numpy()
    order = np.argsort(-confidence, kind="stable")
    wrong = order[guesses[order] != objects.labels[order]][:most]
    if not len(wrong):
        return []
    drawn = np.random.default_rng(0).permutation(objects.num_points)[:_MOST_POINTS]
    return [
        Mistake(name, classes[objects.labels[index]], classes[guesses[index]], float(confidence[index]), points[drawn])
        for index, name, points in zip(wrong, objects[wrong].names(), objects[wrong].points().numpy(), strict=True)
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
