"""The checkpoint format: tensors and plain containers that describe a whole classifier."""

import hashlib
import io
import json
import logging
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from pointdg.backbones.frame import Frame
from pointdg.data.copies import SIGNATURE_SIZE
from pointdg.data.prepare import up_axis
from pointdg.errors import UserError
from pointdg.files import write_bytes
from pointdg.models.pooled import PooledClassifier
from pointdg.specs import Spec, build, locate, nested_specs

FORMAT_VERSION = 4


class Preprocessing(TypedDict):
    """`up`, `columns` and `units` are by domain. Of a `published` benchmark, they have only what the user set.

    With `keep_scale`, `radii` has the typical one of each class, in millimetres.
    """

    published: bool
    num_points: int
    align: bool
    clean: bool | None
    up: dict[str, str]
    columns: dict[str, list[str | int] | None]
    keep_scale: bool
    units: dict[str, str]
    radii: list[float]
    any_orientation: bool
    remove_background: bool


class Training(TypedDict):
    """The fields of `Seen`, with its `domains` as `seen`, and which epoch this is."""

    sources: list[str]
    seen: list[str]
    labelled: Tensor
    grouped: Tensor
    unlabelled: Tensor
    complete: bool
    epoch: int
    val_accuracy: float | None


@dataclass
class Checkpoint:
    """`model` is the spec of the network, whose logits are divided by `temperature`.

    `pretrained` names the weights from outside data that it descends from. An object whose `sureness`,
    before that division, is under `threshold` is rejected.
    """

    model: Spec
    state_dict: dict[str, Tensor]
    classes: list[str]
    preprocessing: Preprocessing
    training: Training
    temperature: float = 1.0
    pretrained: str | None = None
    threshold: float | None = None

    def save(self, path: Path) -> None:
        # PyTorch's own writer reports a full disk as a mismatch of positions.
        content = io.BytesIO()
        torch.save({"format_version": FORMAT_VERSION, **vars(self)}, content)
        write_bytes(path, content.getvalue())

    @classmethod
    def read(cls, path: str | Path) -> "Checkpoint":
        """`path` is a checkpoint, or a run's folder."""
        path = Path(path).expanduser()
        path = path / "best.ckpt" if path.is_dir() else path
        if not path.is_file():
            raise UserError(f"There is no checkpoint {path}. Give the path of a run's best.ckpt.")
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored["format_version"] == 1:
                _from_version_1(stored, path.with_name("results.json"))
            if stored["format_version"] <= 2:
                stored |= {"temperature": 1.0, "pretrained": None}
            if stored["format_version"] <= 3:
                stored["threshold"] = None
                stored["preprocessing"] |= {"keep_scale": False, "units": {}, "radii": []}
                stored["preprocessing"] |= {"any_orientation": False, "remove_background": False}
            if stored["format_version"] <= FORMAT_VERSION:
                return cls(**{field.name: stored[field.name] for field in fields(cls)})
        except Exception as error:
            raise UserError(f"{path} is damaged or not a pointdg model. Give a run's best.ckpt.") from error
        raise UserError(f"{path} has the newer format {stored['format_version']}. Upgrade pointdg to open it.")

    @property
    def weights_digest(self) -> str:
        weights = hashlib.sha256()
        for tensor in self.state_dict.values():
            weights.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
        return weights.hexdigest()[:16]

    def network(self, trust: bool = False) -> PooledClassifier:
        """The model, in evaluation mode. It is built from classes outside pointdg only with `trust`."""
        if not trust:
            require_trusted(self.model, "pointdg.models.", "pointdg.backbones.", base=nn.Module)
        with torch.random.fork_rng(devices=[]):
            network = build(self.model, num_classes=len(self.classes))
        network.load_state_dict(self.state_dict)
        if frame := Frame.of(self.preprocessing["radii"], self.preprocessing["any_orientation"]):
            frame.fit_to(network)
        return network.eval()


def _from_version_1(stored: dict[str, Any], results_file: Path) -> None:
    """It had no up axes, but the results beside it have them. Its training objects are not known."""
    up, published = {}, False
    if not results_file.exists():
        logging.getLogger("pointdg").warning(
            "This checkpoint predates 0.3.0, and does not know its files' up axis. Unless you name one, it is z."
        )
    with suppress(OSError, ValueError, KeyError, TypeError):
        results = json.loads(results_file.read_bytes())
        data, domains = results["config"]["data"], [*results["accuracy"], *results["unscored"]]
        if data["up"] and data["align"] and data["sources"] == stored["training"]["sources"]:
            by_domain = data["up"] if isinstance(data["up"], dict) else dict.fromkeys(domains, data["up"])
            published = results["config"]["choices"]["benchmark"] != "folder"
            others = dict.fromkeys(() if published else domains, "z")
            up = {domain: up_axis(axis) for domain, axis in (others | by_domain).items()}
    stored["preprocessing"] |= {"published": published, "clean": None, "up": up, "columns": {}}
    none = torch.empty(0, SIGNATURE_SIZE)
    stored["training"] |= {"labelled": none, "grouped": none[:, 0].bool(), "unlabelled": none, "complete": False}


def require_trusted(specs: Spec, *packages: str, base: type = object) -> None:
    """Refuses stored settings that name anything but subclasses of `base` from these of pointdg's own packages."""
    for spec in nested_specs(specs):
        target = locate(spec) if str(spec["_target_"]).startswith(packages) else None
        if not (isinstance(target, type) and issubclass(target, base) and target.__module__.startswith(packages)):
            raise UserError(
                f"This checkpoint runs {spec['_target_']}, which is not one of pointdg's models. "
                "If you trust it, pass --trust (in Python, trust=True)."
            )
