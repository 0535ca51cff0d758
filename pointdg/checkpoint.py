"""The checkpoint format: tensors and plain containers that describe a whole classifier."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pointdg.errors import UserError
from pointdg.files import atomic_path
from pointdg.models.pooled import PooledClassifier
from pointdg.specs import Spec, build, locate, nested_specs

FORMAT_VERSION = 1
_OWN_PACKAGES = ("pointdg.models.", "pointdg.backbones.")


@dataclass
class Checkpoint:
    """`model` is the spec of the network. `training` says what it saw and which epoch it is."""

    model: dict[str, Any]
    state_dict: dict[str, Tensor]
    classes: list[str]
    preprocessing: dict[str, Any]
    training: dict[str, Any]

    def save(self, path: Path) -> None:
        with atomic_path(path) as scratch:
            torch.save({"format_version": FORMAT_VERSION, **vars(self)}, scratch)

    @classmethod
    def read(cls, path: str | Path) -> "Checkpoint":
        """`path` is a checkpoint, or a run's folder."""
        path = Path(path).expanduser()
        path = path / "best.ckpt" if path.is_dir() else path
        if not path.is_file():
            raise UserError(f"There is no checkpoint {path}. Give the path of a run's best.ckpt.")
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored["format_version"] <= FORMAT_VERSION:
                return cls(**{field.name: stored[field.name] for field in fields(cls)})
        except Exception as error:
            raise UserError(f"{path} is damaged or not a pointdg model. Give a run's best.ckpt.") from error
        raise UserError(f"{path} has the newer format {stored['format_version']}. Upgrade pointdg to open it.")

    def network(self, trust: bool = False) -> PooledClassifier:
        """The model, in evaluation mode. It is built from classes outside pointdg only with `trust`."""
        for spec in nested_specs(self.model):
            if not trust and not _is_own_module(spec):
                raise UserError(
                    f"This checkpoint runs {spec['_target_']}, which is not one of pointdg's models. "
                    "If you trust it, pass --trust (in Python, trust=True)."
                )
        with torch.random.fork_rng(devices=[]):
            network = build(self.model, num_classes=len(self.classes))
        network.load_state_dict(self.state_dict)
        return network.eval()


def _is_own_module(spec: Spec) -> bool:
    if not spec["_target_"].startswith(_OWN_PACKAGES):
        return False
    target = locate(spec)
    return isinstance(target, type) and issubclass(target, nn.Module) and target.__module__.startswith(_OWN_PACKAGES)
