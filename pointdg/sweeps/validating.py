"""What a search chooses by: accuracy on source validation objects that are the same for every trial."""

from collections.abc import Iterable, Sequence

import torch

from pointdg.config.schema import Config
from pointdg.config.settings import differing, flattened, is_incidental, within
from pointdg.errors import UserError
from pointdg.inference.classifier import BATCH_SIZE, load
from pointdg.inference.scoring import accuracies, outputs
from pointdg.training.calibrating import _evenly_by_class, build_scanner
from pointdg.training.devices import devices
from pointdg.training.plan import Run

CRITERIA = {"clean": "the source's validation objects", "scans": "simulated scans of the source's validation objects"}

_DATA = ("root", "sources", "num_points", "align", "up", "clean", "columns", "val_fraction")
_DECIDING = ("benchmark", "source", "calibration", *(f"data.{name}" for name in _DATA))
_OF_TARGETS = ("target", "track_targets", "data.target_split", "data.scans", "data.scans_up", "data.scans_columns")


def require_searchable(keys: Iterable[str]) -> None:
    for key in keys:
        if within(key, *_DECIDING):
            raise UserError(f"{key} can't be searched: it changes the validation set itself. Give it one value.")
        if within(key, *_OF_TARGETS) or is_incidental(key):
            raise UserError(f"{key} can't be searched: source validation can't judge it. Give it one value.")


def require_one_validation_set(configs: Sequence[Config], on: str) -> None:
    """A searched group, such as the backbone, may bring other settings of the data with it."""
    first, *others = ({key: value for key, value in flattened(each) if within(key, *_DECIDING)} for each in configs)
    for key in (key for other in others for key in differing(first, other)):
        raise UserError(f"The trials differ in {key}, which changes the validation set itself. Set it for all of them.")
    if not configs[0]["data"]["val_fraction"]:
        raise UserError("A search chooses on validation objects, and there are none. Raise data.val_fraction.")
    if on == "scans" and build_scanner(configs[0]["calibration"]) is None:
        raise UserError("--on scans makes its scans with calibration.augment. Choose calibration=scans.")


class ValidationSet:
    """A run's validation objects, or the scans of them that its calibration makes. They are made once."""

    def __init__(self, run: Run, on: str) -> None:
        settings, seed = run.config["calibration"], run.config["seed"]
        self.objects, self.classes = run.data.validation, run.data.classes
        scanner = build_scanner(settings) if on == "scans" else None
        if scanner is not None:
            chosen = _evenly_by_class(self.objects.labels, settings["scans_per_object"], settings["max_scans"], seed)
            self.objects = self.objects[chosen]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.points = outputs(scanner or torch.clone, self.objects, torch.device("cpu"))

    @torch.no_grad()
    def accuracy(self, run: Run) -> float:
        """Of a finished run's chosen checkpoint."""
        try:
            device = devices(run.config)[0]
        except UserError:  # A launcher trained it on another machine.
            device = torch.device("cpu")
        model = load(run.folder, device, trust=True).model
        logits = torch.cat([model(points.to(device)).float().cpu() for points in self.points.split(BATCH_SIZE)])
        return accuracies(logits, self.objects, self.classes)["overall"]
