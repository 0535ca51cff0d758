"""A trained model with its class names and preprocessing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.data.clouds import OWN_SCANS
from pointdg.data.objects import read_objects
from pointdg.data.prepare import Preparation, up_axis
from pointdg.data.readers import READERS, TABLE_READERS, naming, read_shape
from pointdg.data.readers.arrays import is_organised, shape_of_array
from pointdg.data.readers.depth import Intrinsics, Mask
from pointdg.data.scans import READINGS
from pointdg.data.units import require_size_of_any, unit_name
from pointdg.errors import UserError
from pointdg.inference.calibration import sureness
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.embedding import head_inputs
from pointdg.transforms.pose import rotation

if TYPE_CHECKING:
    from pointdg.inference.scene import SceneObject

BATCH_SIZE = 32
# For fewer points than this, loading the kernels takes longer than they save.
_KERNEL_POINTS = 8192
# Off each reading's sureness. The later ones drop more of a scan, and a bit of anything is like some part.
_HANDICAPS = (0.0, 0.0, 0.0, 1.5, 1.5, 1.5)
UNITS_OPTION = "--units UNIT (in Python, units=)"


@dataclass(frozen=True)
class Prediction:
    """`label` is the likeliest class, or None if the model rejects the object. `probabilities` has every class's.

    `embedding` is the float32 vector of features that the model's head sees, averaged over any votes.
    `familiarity` is higher the more the object is like the model's own. One that rejects does so below 0.
    """

    label: str | None
    probabilities: dict[str, float]
    embedding: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32), compare=False, repr=False)
    familiarity: float = field(default=0.0, compare=False, repr=False)


class Answers(NamedTuple):
    """For each object: which `reading` of it the model went by, and how familiar that is to it."""

    logits: Tensor
    embeddings: Tensor
    reading: Tensor
    familiarity: Tensor

    @property
    def known(self) -> Tensor:
        return self.familiarity >= 0

    @property
    def guesses(self) -> Tensor:
        """The number of the class, or one past the last for an object that is rejected."""
        return self.logits.argmax(1).where(self.known, self.logits.shape[1])


class Classifier(nn.Module):
    """What `pointdg.load` returns. As a module it maps normalised z-up clouds (B, N, 3) to calibrated logits.

    If it keeps the scale, the clouds are in millimetres instead.
    """

    def __init__(self, checkpoint: Checkpoint, trust: bool = False, votes: int = 1) -> None:
        if votes < 1:
            raise UserError(f"votes must be at least 1, not {votes}.")
        if votes > 1 and checkpoint.preprocessing["any_orientation"]:
            raise UserError("votes would do nothing: this model answers the same however an object is turned.")
        super().__init__()
        self.model = checkpoint.network(trust)
        self.threshold, self.rejects = checkpoint.threshold, checkpoint.threshold is not None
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
        if self.preprocessing["any_orientation"]:
            return up_axis(given or "z")
        return up_axis(given or agreed(self.preprocessing["up"], "z", "up axes", "--up AXIS (in Python, up=)"))

    def cleans(self, given: bool | None = None) -> bool:
        return self.preprocessing["clean"] is not False if given is None else given

    def preparation(self, clean: bool | None = None, units: str | None = None) -> Preparation:
        """How new objects are made ready for `classify`."""
        stored = self.preprocessing
        if units and not stored["keep_scale"]:
            raise UserError("units would do nothing: this model does not keep the scale. Leave them out.")
        unit = (
            unit_name(units or agreed(stored["units"], "mm", "units", UNITS_OPTION)) if stored["keep_scale"] else None
        )
        readings = READINGS if stored["remove_background"] and self.cleans(clean) else 0
        return Preparation(self.num_points, self.cleans(clean), unit=unit, readings=readings)

    def columns(self, path: Path, given: Sequence[str | int] | None) -> Sequence[str | int] | None:
        if given is None and READERS.get(path.suffix.lower()) in TABLE_READERS:
            return agreed(self.preprocessing["columns"], None, "columns", "--columns X,Y,Z (in Python, columns=)")
        return given

    def read(
        self,
        path: Path,
        up: str | None = None,
        clean: bool | None = None,
        columns: Sequence[str | int] | None = None,
        units: str | None = None,
        intrinsics: Intrinsics | None = None,
        mask: Mask | None = None,
    ) -> list[tuple[str, np.ndarray]]:
        """A file's objects by name, ready for `classify`."""
        preparation = replace(self.preparation(clean, units), columns=self.columns(path, columns))
        objects = read_objects(path, preparation, self.up_axis(up), intrinsics, mask)
        for name, cloud in objects:
            with naming(name):
                self.of_plausible_size(cloud)
        return objects

    def of_plausible_size(self, clouds: np.ndarray) -> np.ndarray:
        if self.preprocessing["keep_scale"]:
            require_size_of_any(clouds, self.preprocessing["radii"], UNITS_OPTION)
        return clouds

    def answers(self, readings: Tensor) -> Answers:
        """For objects (B, R, N, 3) with R guesses at each one's points, of which the most familiar counts."""
        logits, embeddings = self._logits_and_embeddings(readings.flatten(0, 1))
        sure = sureness(logits * self.temperature).unflatten(0, (-1, readings.shape[1]))
        best, reading = (sure - sure.new_tensor(_HANDICAPS[: readings.shape[1]])).max(1)
        rows = torch.arange(readings.shape[0], device=reading.device) * readings.shape[1] + reading
        familiarity = best.sigmoid() if self.threshold is None else best - self.threshold
        return Answers(logits[rows], embeddings[rows], reading, familiarity)

    @torch.no_grad()
    def all_answers(self, batches: Iterable[Tensor]) -> Answers:
        """On the CPU."""
        found = [[each.cpu() for each in self.answers(batch.to(self.device))] for batch in batches]
        logits, embeddings, reading, familiarity = map(torch.cat, zip(*found, strict=True))
        return Answers(finite(logits.float()), embeddings.float(), reading, familiarity.float())

    def classify(self, clouds: Iterable[np.ndarray]) -> list[Prediction]:
        """One prediction for each cloud that `prepare` or `read` made."""
        points = torch.from_numpy(np.stack([*clouds]))
        points = points if points.ndim == 4 else points[:, None]
        with ops.plain_forms() if points[..., 0].numel() * self.votes < _KERNEL_POINTS else nullcontext():
            found = self.all_answers(points.split(BATCH_SIZE))
        labels = [[*self.classes, None][guess] for guess in found.guesses.tolist()]
        chances = [dict(zip(self.classes, row, strict=True)) for row in found.logits.softmax(1).tolist()]
        return [*map(Prediction, labels, chances, found.embeddings.numpy(), found.familiarity.tolist())]

    def _logits_and_embeddings(self, points: Tensor) -> tuple[Tensor, Tensor]:
        with head_inputs(self.model) as seen:
            logits = self(points)
        if len(seen) == self.votes and all(each.ndim == 2 and each.shape[0] == points.shape[0] for each in seen):
            return logits, torch.stack(seen).mean(0)
        # A user's model that does not call its head once for each cloud.
        return logits, self.model.features(points).flatten(1) if hasattr(self.model, "features") else logits[:, :0]

    def predict(
        self,
        points: Any,
        up: str | None = None,
        clean: bool | None = None,
        columns: Sequence[str | int] | None = None,
        units: str | None = None,
        intrinsics: Intrinsics | None = None,
        mask: Any = None,
    ) -> Prediction | list[Prediction]:
        """Classify raw points, in any place and number, a depth image, or a file.

        Args:
            points: One cloud (N, 3) or a file's path; or several clouds, as (B, N, 3) or a list.
            up: The axis that points up. By default that of the model's own data.
            clean: Whether to remove holes and strays. By default yes, unless the run had `data.clean=false`.
            columns: For a file that is a table, the names or numbers of x, y and z.
            units: For a model that keeps the scale: mm, cm, m, in, ft or um. By default those of its own data.
            intrinsics: The camera of a depth image (H, W): (fx, fy, cx, cy), a JSON file, or such a file's content.
            mask: The object's pixels in a depth image: an array (H, W), or for a file also a picture's path.

        Returns:
            A `Prediction`, or a list of them for several clouds and for a file of several objects.

        Example:
            model.predict("scan.ply", up="y").label
        """
        if isinstance(points, str | Path):
            found = self.classify(
                cloud for _, cloud in self.read(Path(points), up, clean, columns, units, intrinsics, mask)
            )
            return found if len(found) > 1 else found[0]
        if columns is not None:
            raise UserError("columns is for files. Pass the three columns of an array themselves.")
        preparation, axis = self.preparation(clean, units), self.up_axis(up)
        several = intrinsics is None and len(points) and np.ndim(_array(points[0])) == 2
        several = several and not (hasattr(points, "shape") and is_organised(_array(points)))
        shapes = (shape_of_array(_array(cloud), intrinsics, mask) for cloud in (points if several else [points]))
        found = self.classify(self.of_plausible_size(preparation.of_shape(shape, axis).cloud) for shape in shapes)
        return found if several else found[0]

    def predict_scene(
        self,
        scene: Any,
        columns: Sequence[str | int] | None = None,
        units: str | None = None,
        intrinsics: Intrinsics | None = None,
        mask: Any = None,
        up: str | None = None,
    ) -> "list[SceneObject]":
        """Find the objects on a table or in a bin, and classify each. The arguments are those of `predict`.

        Returns:
            For each object, the largest first: its `prediction`, its `box` and its `points`.

        Example:
            [each.prediction.label for each in model.predict_scene("frame.png")]
        """
        from pointdg.inference.scene import objects_in  # SciPy takes a third of a second to import.

        if isinstance(scene, str | Path):
            with naming(scene):
                shape = read_shape(Path(scene), self.columns(Path(scene), columns), intrinsics, mask)
                return objects_in(self, shape, units, up)
        return objects_in(self, shape_of_array(_array(scene), intrinsics, mask), units, up)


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
