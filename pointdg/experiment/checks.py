"""Refuses impossible settings before any work starts."""

import functools
import math
import operator
from typing import Any

from pointdg.errors import UserError, require_choice
from pointdg.specs import locate

SPLITS = ("random", "geometric", "entropy", "cluster")

_LEAST_COUNTS = {
    "seed": 0,
    "data.batch_size": 2,
    "data.split.count": 2,
    "data.subset.count": 2,
    "plateau.epochs": 2,
    "trainer.max_epochs": 1,
}
_RANGES = {
    "data.val_fraction": (0, 0.9),
    "method.label_smoothing": (0, 1),
    "optimizer.lr": (0, math.inf),
    "optimizer.final_lr": (0, math.inf),
    "optimizer.weight_decay": (0, math.inf),
    "plateau.tolerance": (0, math.inf),
}
_CHOICES = {
    "selection": ("source_val", "last", "mmd_plateau"),
    "track_targets": (True, False),
    "data.align": (True, False),
    "data.target_split": ("test", "train", "all"),
    "data.epoch_counts": ("objects", "clouds"),
    "data.split.by": (None, *SPLITS),
    "data.subset.by": (None, *SPLITS),
    "trainer.precision": ("32-true", "32", 32, "bf16-mixed"),
}


def check_settings(config: dict[str, Any]) -> None:
    def setting(key: str) -> Any:
        return functools.reduce(operator.getitem, key.split("."), config)

    for key, least in _LEAST_COUNTS.items():
        if type(setting(key)) is not int or setting(key) < least:
            raise UserError(f"{key} must be a whole number of at least {least}, not {setting(key)!r}.")
    for key, (low, high) in _RANGES.items():
        if type(setting(key)) not in (int, float) or not low <= setting(key) <= high:
            raise UserError(f"{key} must be a number from {low} to {high}, not {setting(key)!r}.")
    for key, valid in _CHOICES.items():
        require_choice(key, setting(key), valid)
    if setting("trainer.limit_train_batches") == 0:
        raise UserError("trainer.limit_train_batches=0 would train on nothing.")


def check_method(config: dict[str, Any]) -> None:
    """Whether the method can work under this protocol. It imports the method."""
    method, name = locate(config["method"]), config["choices"]["method"]
    if config["target"] is not None and not method.uses_target:
        raise UserError(f"method={name} never sees a target, and scores every other domain. Remove target=.")
    if config["target"] is None and method.uses_target and not method.uses_subdomains:
        raise UserError(f"method={name} adapts to an unlabelled domain. Name it with target=NAME.")
    if not config["data"]["val_fraction"] and (config["selection"] == "source_val" or method.needs_validation):
        fix = "" if method.needs_validation else ", or choose selection=last"
        raise UserError(f"This run needs a validation split. Raise data.val_fraction{fix}.")
    if config["selection"] == "mmd_plateau" and not method.uses_subdomains:
        raise UserError(f"selection=mmd_plateau needs a method that aligns sub-domains, which {name} doesn't.")
