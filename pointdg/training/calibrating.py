"""Fits a trained model's temperature on simulated scans of objects that it did not train on."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pointdg.config.schema import Calibration
from pointdg.data.batches import Objects
from pointdg.errors import UserError
from pointdg.inference.calibration import fit_temperature
from pointdg.inference.scoring import outputs
from pointdg.runs import UNCALIBRATED, Calibrated
from pointdg.specs import build
from pointdg.transforms.augment import Augment


def build_scanner(settings: Calibration) -> Augment | None:
    scanner = build(settings["augment"])
    if not (scanner is None or callable(scanner)):
        raise UserError("calibration.augment needs a _target_, as the files of augment/ have.")
    return scanner


def calibrate(
    network: Callable[[Tensor], Tensor], objects: Objects, settings: Calibration, seed: int, device: torch.device
) -> Calibrated:
    """`network` gives logits with no temperature. The scans are made on the CPU, to be the same for every device."""
    scanner = build_scanner(settings)
    if scanner is None or not objects:
        return UNCALIBRATED.copy()
    scanned = objects[_evenly_by_class(objects.labels, settings["scans_per_object"], settings["max_scans"], seed)]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        logits = outputs(lambda points: network(scanner(points).to(device)), scanned, torch.device("cpu"))
    temperature = fit_temperature(logits, torch.from_numpy(scanned.labels))
    return Calibrated(calibrated=True, temperature=temperature, scans=len(scanned))


def _evenly_by_class(labels: np.ndarray, repeats: int, most: int, seed: int) -> np.ndarray:
    """Each index `repeats` times. Where that is more than `most`, the largest classes give way."""
    random = np.random.default_rng(seed)
    pools = [np.tile(random.permutation(np.flatnonzero(labels == label)), repeats) for label in np.unique(labels)]
    turns = np.concatenate([np.arange(len(pool)) for pool in pools])
    return np.concatenate(pools)[np.argsort(turns, kind="stable")[:most]]
