"""Domain generalization for 3D point-cloud classifiers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pointdg.classifier import load
    from pointdg.experiment.run import train

__all__ = ["load", "train"]
_HOMES = {"load": "pointdg.classifier", "train": "pointdg.experiment.run"}


def __getattr__(name: str) -> Any:
    # Imported on first use: `load` must not wait for Lightning, nor reading a file for PyTorch.
    if name not in _HOMES:
        raise AttributeError(f"module 'pointdg' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
