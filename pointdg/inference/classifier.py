"""A trained model with its class names and preprocessing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.data.clouds import OWN_SCANS
from pointdg.data.objects import load_objects
from pointdg.data.prepare import prepare, up_axis
from pointdg.data.readers import READERS, TABLE_READERS
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.embedding import head_inputs
from pointdg.transforms.pose import rotation

BATCH_SIZE = 32
# For fewer points than this, loading the kernels takes longer than they save.
_KERNEL_POINTS = 8192


@dataclass(frozen=True)
class Prediction:
    """`label` is the likeliest class, and `probabilities` has every class's, by name.

    `embedding` is the float32 vector of features that the model's head sees, averaged over any votes.
    """

    label: str
    probabilities: dict[str, float]
    embedding: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32), compare=False, repr=False)


class Classifier(nn.Module):
    """What `pointdg.load` returns. As a module it maps normalised z-up clouds (B, N, 3) to calibrated logits."""

    def __init__(self, checkpoint: Checkpoint, trust: bool = False, votes: int = 1) -> None:
        if votes < 1:
            raise UserError(f"votes must be at least 1, not {votes}.")
        super().__init__()
        self.model = checkpoint.network(trust)
        self.classes = list(checkpoint.classes)
        self.preprocessing = checkpoint.preprocessing
        self.num_points = checkpoint.preprocessing["num_points"]
        self.temperature = checkpoint.temperature
        self.votes = votes
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, points: Tensor) -> Tensor:
        logits = self.model(points)
        for vote in range(1, self.votes):
            logits = logits + self.model(points @ rotation(points.new_full((1,), 2 * math.pi * vote / self.votes), 2))
        return logits / (self.votes * self.temperature)

    def up_axis(self, given: str | None = None) -> str:
        """The `given` axis, or else that of the files that the model was trained and scored on."""
        return up_axis(given or agreed(self.preprocessing["up"], "z", "up axes", "--up AXIS (in Python, up=)"))

    def cleans(self, given: bool | None = None) -> bool:
        return self.preprocessing["clean"] is not False if given is None else given

    def read(
        self, path: Path, up: str | None = None, clean: bool | None = None, columns: Sequence[str | int] | None = None
    ) -> list[tuple[str, np.ndarray]]:
        """A file's objects by name, ready for `classify`."""
        if columns is None and READERS.get(path.suffix.lower()) in TABLE_READERS:
            columns = agreed(self.preprocessing["columns"], None, "columns", "--columns X,Y,Z (in Python, columns=)")
        return load_objects(path, self.num_points, self.up_axis(up), self.cleans(clean), columns)

    @torch.no_grad()
    def classify(self, clouds: Iterable[np.ndarray]) -> list[Prediction]:
        """One prediction for each cloud that `prepare` made."""
        points = torch.from_numpy(np.stack([*clouds]))
        with ops.plain_forms() if len(points) * self.num_points * self.votes < _KERNEL_POINTS else nullcontext():
            answers = [self._logits_and_embeddings(batch.to(self.device)) for batch in points.split(BATCH_SIZE)]
        logits, embeddings = map(torch.cat, zip(*answers, strict=True))
        return [
            Prediction(self.classes[int(np.argmax(row))], dict(zip(self.classes, row, strict=True)), embedding)
            for row, embedding in zip(finite(logits).softmax(1).tolist(), embeddings.float().cpu().numpy(), strict=True)
        ]

    def _logits_and_embeddings(self, points: Tensor) -> tuple[Tensor, Tensor]:
        with head_inputs(self.model) as seen:
            logits = self(points)
        if len(seen) == self.votes and all(each.ndim == 2 and len(each) == len(points) for each in seen):
            return logits, torch.stack(seen).mean(0)
        # A user's model that does not call its head once for each cloud.
        return logits, self.model.features(points).flatten(1) if hasattr(self.model, "features") else logits[:, :0]

    def predict(
        self, points: Any, up: str | None = None, clean: bool | None = None, columns: Sequence[str | int] | None = None
    ) -> Prediction | list[Prediction]:
        """Classify raw points, in any unit, place and number, or a file.

        Args:
            points: One cloud (N, 3) or a file's path; or several clouds, as (B, N, 3) or a list.
            up: The axis that points up. By default that of the model's own data.
            clean: Whether to remove holes and strays. By default yes, unless the run had `data.clean=false`.
            columns: For a file that is a table, the names or numbers of x, y and z.

        Returns:
            A `Prediction`, or a list of them for several clouds and for a file of several objects.

        Example:
            model.predict("scan.ply", up="y").label
        """
        if isinstance(points, str | Path):
            found = self.classify(cloud for _, cloud in self.read(Path(points), up, clean, columns))
            return found if len(found) > 1 else found[0]
        if columns is not None:
            raise UserError("columns is for files. Pass the three columns of an array themselves.")
        several = len(points) and np.ndim(_array(points[0])) == 2
        settings = self.num_points, self.up_axis(up), self.cleans(clean)
        found = self.classify(prepare(_array(cloud), *settings) for cloud in (points if several else [points]))
        return found if several else found[0]


def agreed[Value](by_domain: Mapping[str, Value], default: Value, what: str, option: str) -> Value:
    """The one value that all domains have. If they differ, only the user can say which holds for new files.

    New files for an adapted model are like the scans that it was adapted to.
    """
    values = [by_domain[OWN_SCANS]] if OWN_SCANS in by_domain else [*by_domain.values()] or [default]
    if any(value != values[0] for value in values):
        listed = ", ".join(f"{domain}: {value or 'as found'}" for domain, value in by_domain.items())
        raise UserError(f"The model's domains had different {what} ({listed}). Say which these have, with {option}.")
    return values[0]


def finite(outputs: Tensor) -> Tensor:
    if not outputs.isfinite().all():
        raise UserError(
            "The model's outputs are not finite, so its training diverged or its weights are damaged. "
            "Train it again, with a lower optimizer.lr or trainer.precision=32-true."
        )
    return outputs


def _array(points: Any) -> np.ndarray:
    return points.detach().cpu().numpy() if isinstance(points, Tensor) else np.asarray(points)


def available_device(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"There is no device {name} here ({str(error).splitlines()[0][:100]}). Use cpu.") from error
    return device


def load(path: str | Path, device: str | torch.device = "cpu", trust: bool = False, votes: int = 1) -> Classifier:
    """Open a trained model.

    Args:
        path: A run's best.ckpt, or its folder.
        device: Where it runs, such as "cpu" or "cuda:1".
        trust: Lets the checkpoint import model classes from outside pointdg.
        votes: Average the logits over this many turns about the up axis.

    Example:
        prediction = pointdg.load("model").predict(points, up="y")
    """
    return Classifier(Checkpoint.read(path), trust, votes).to(available_device(device))
