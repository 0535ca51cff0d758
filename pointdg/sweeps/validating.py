"""What a search chooses by: accuracy on source validation objects that are the same for every trial."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pointdg.config.schema import Config
from pointdg.config.settings import differing, flattened, is_incidental, within
from pointdg.data.simulated import evenly_by_class, simulate
from pointdg.errors import UserError
from pointdg.inference.classifier import BATCH_SIZE, load
from pointdg.inference.scoring import outputs
from pointdg.training.calibrating import build_scanner
from pointdg.training.devices import devices
from pointdg.training.plan import Run

CRITERIA = {"clean": "the source's validation objects", "scans": "simulated scans of the source's validation objects"}

_CPU = torch.device("cpu")
_OF_TARGETS = (
    "target",
    "track_targets",
    "data.target_split",
    "data.scans",
    "data.scans_up",
    "data.scans_columns",
    "data.scans_units",
)
_OF_TRAINING = ("batch_size", "dense_points", "epoch_steps", "epoch_counts", "split", "subset", "split_checkpoint")
_HARMLESS = tuple(f"data.{name}" for name in (*_OF_TRAINING, "cache_dir"))


def _decides_validation(key: str) -> bool:
    return within(key, "benchmark", "source", "calibration", "data") and not within(key, *_HARMLESS, *_OF_TARGETS)


def require_searchable(keys: Iterable[str]) -> None:
    for key in keys:
        if _decides_validation(key):
            raise UserError(f"{key} can't be searched: it changes the validation set itself. Give it one value.")
        if within(key, *_OF_TARGETS) or is_incidental(key):
            raise UserError(f"{key} can't be searched: source validation can't judge it. Give it one value.")


def require_one_validation_set(configs: Sequence[Config], on: str) -> None:
    """A searched group, such as the backbone, may bring other settings of the data with it."""
    first, *others = ({key: value for key, value in flattened(each) if _decides_validation(key)} for each in configs)
    for key in (key for other in others for key in differing(first, other)):
        raise UserError(f"The trials differ in {key}, which changes the validation set itself. Set it for all of them.")
    if not configs[0]["data"]["val_fraction"]:
        raise UserError("A search chooses on validation objects, and there are none. Raise data.val_fraction.")
    if on == "scans" and configs[0]["data"]["val_scans"]:
        raise UserError("With data.val_scans the validation objects are scans already. Remove --on scans.")
    if on == "scans" and configs[0]["calibration"]["augment"] is None:
        raise UserError("--on scans makes its scans with calibration.augment. Choose calibration=scans.")


class ValidationSet(NamedTuple):
    points: Tensor
    labels: np.ndarray

    @torch.no_grad()
    def accuracy(self, run: Run) -> float:
        """Of a finished run's chosen checkpoint."""
        try:
            device = devices(run.config)[0]
        except UserError:  # A launcher trained it on another machine.
            device = _CPU
        model = load(run.folder, device, trust=True).model
        guesses = torch.cat([model(points.to(device)).argmax(1).cpu() for points in self.points.split(BATCH_SIZE)])
        return 100 * float((guesses.numpy() == self.labels).mean())


def clean_validation(run: Run) -> ValidationSet:
    return ValidationSet(outputs(torch.clone, run.data.validation, _CPU), run.data.validation.labels)


def scanned_validation(run: Run, most: int) -> ValidationSet:
    """Scans such as the run's calibration makes."""
    settings, seed, objects = run.config["calibration"], run.config["seed"], run.data.validation
    scanner = build_scanner(run.config)
    assert scanner
    objects = evenly_by_class(objects, settings["scans_per_object"], most, seed)
    return ValidationSet(simulate(objects, scanner, objects.num_points, seed).points(), objects.labels)
