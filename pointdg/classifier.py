"""A trained model with its class names and preprocessing. It needs neither Lightning nor Hydra."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.checkpoint import Checkpoint
from pointdg.data.prepare import prepare
from pointdg.errors import UserError
from pointdg.transforms.pose import rotation

BATCH_SIZE = 32
# For fewer points than this, loading the kernels takes longer than they save.
_KERNEL_POINTS = 8192


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]


class Classifier(nn.Module):
    """Maps normalised z-up clouds (B, N, 3) to logits, averaged over `votes` turns about z."""

    def __init__(self, checkpoint: Checkpoint, trust: bool = False, votes: int = 1) -> None:
        if votes < 1:
            raise UserError(f"votes must be at least 1, not {votes}.")
        super().__init__()
        self.model = checkpoint.network(trust)
        self.classes = list(checkpoint.classes)
        self.num_points: int = checkpoint.preprocessing["num_points"]
        self.votes = votes
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, points: Tensor) -> Tensor:
        logits = self.model(points)
        for vote in range(1, self.votes):
            logits = logits + self.model(points @ rotation(points.new_full((1,), 2 * math.pi * vote / self.votes), 2))
        return logits / self.votes

    @torch.no_grad()
    def classify(self, clouds: Iterable[np.ndarray]) -> list[Prediction]:
        """One prediction for each cloud that `prepare` made."""
        points = torch.from_numpy(np.stack([*clouds]))
        with ops.plain_forms() if len(points) * self.num_points * self.votes < _KERNEL_POINTS else nullcontext():
            chances = torch.cat([self(batch.to(self.device)) for batch in points.split(BATCH_SIZE)]).softmax(1)
        return [
            Prediction(self.classes[int(np.argmax(row))], dict(zip(self.classes, row, strict=True)))
            for row in chances.tolist()
        ]

    def predict(self, points: Any, up: str = "z") -> Prediction | list[Prediction]:
        """Classify one cloud (N, 3), in any unit and place, or each of several: (B, N, 3) or a list."""
        if isinstance(points, str | Path):
            raise UserError("predict takes points. Read a file with pointdg.data.readers.read_cloud.")
        if len(points) and np.ndim(_array(points[0])) == 2:
            return self.classify(prepare(_array(cloud), self.num_points, up) for cloud in points)
        return self.classify([prepare(_array(points), self.num_points, up)])[0]


def _array(points: Any) -> np.ndarray:
    return points.detach().cpu().numpy() if isinstance(points, Tensor) else np.asarray(points)


def default_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def load(path: str | Path, device: str | torch.device = "cpu", trust: bool = False, votes: int = 1) -> Classifier:
    """Open a run's best.ckpt. `trust` lets it import model classes from outside pointdg."""
    return Classifier(Checkpoint.read(path), trust, votes).to(device)
