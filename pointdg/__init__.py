"""Domain generalization for 3D point-cloud classifiers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pointdg.inference.classifier import load
    from pointdg.training.adapting import adapt
    from pointdg.training.api import build, train

__version__ = "0.5.1"
__all__ = ["adapt", "build", "load", "train"]
_HOMES = {
    "adapt": "pointdg.training.adapting",
    "build": "pointdg.training.api",
    "load": "pointdg.inference.classifier",
    "train": "pointdg.training.api",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: `load` must not wait for Lightning, nor reading a file for PyTorch.
    if name not in _HOMES:
        raise AttributeError(f"module 'pointdg' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
