"""Fits a trained model's temperature, and its threshold for "unknown", on simulated scans of the source."""

import torch

from pointdg.config.schema import Config
from pointdg.data.batches import derived_seed
from pointdg.data.domains import TrainingData
from pointdg.data.simulated import evenly_by_class, simulate
from pointdg.errors import UserError
from pointdg.inference.calibration import fit_temperature, sureness
from pointdg.inference.classifier import Classifier
from pointdg.inference.scoring import answers_for
from pointdg.runs import UNCALIBRATED, Calibrated
from pointdg.training.building import build_augment
from pointdg.transforms.augment import Augment


def build_scanner(config: Config) -> Augment | None:
    settings, data = config["calibration"], config["data"]
    if settings["reject"] and not (data["val_fraction"] or data["val_scans"]):
        raise UserError("calibration.reject needs objects to scan. Set data.val_fraction or data.val_scans.")
    return None if settings["augment"] is None else build_augment(settings["augment"], config, "calibration.augment")


def calibrate(classifier: Classifier, data: TrainingData, config: Config) -> tuple[Calibrated, float | None]:
    """For a classifier that has neither yet. The scans are of held-out objects, unless the run holds none out."""
    scanner, settings, seed = build_scanner(config), config["calibration"], config["seed"]
    objects = data.validation
    if config["data"]["val_scans"]:
        objects, seed = data.densely(data.train), derived_seed(seed, 1)
    if scanner is None or not objects:
        return UNCALIBRATED.copy(), None
    chosen = evenly_by_class(objects, settings["scans_per_object"], settings["max_scans"], seed)
    answers = answers_for(classifier, simulate(chosen, scanner, classifier.num_points, seed))
    labels = torch.from_numpy(chosen.labels)
    share = settings["reject"]
    threshold = round(float(sureness(answers.logits).quantile(share)), 4) if share else None
    temperature = fit_temperature(answers.logits, labels)
    return Calibrated(calibrated=True, temperature=temperature, scans=len(chosen)), threshold
