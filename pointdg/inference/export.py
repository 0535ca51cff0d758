"""A classifier as an ONNX file, with a NumPy module beside it that prepares raw scans."""

import json
import logging
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.data import scans
from pointdg.errors import UserError
from pointdg.files import write_bytes, write_text
from pointdg.inference.classifier import Classifier, finite

# Two runtimes may break a near tie between neighbours differently.
_TOLERANCE = 0.01
_PREPARE = '''

def prepare(scan: np.ndarray) -> np.ndarray:
    """The model's input (1, {count}, 3) for a raw scan (N, 3) with {up} up, exactly as `pointdg predict` draws it."""
    points = choose_points(scan, {count}, {up!r}, clean={clean})[0]
    return (points - points[0]).astype(np.float32)[None]
'''


class _Deployed(nn.Module):
    to_z_up: Tensor

    def __init__(self, classifier: Classifier, up: str) -> None:
        super().__init__()
        self.classifier = classifier
        axes, signs = scans.TO_Z_UP[up]
        self.register_buffer("to_z_up", torch.eye(3)[:, axes] * torch.tensor(signs))

    def forward(self, points: Tensor) -> Tensor:
        points = points - points[:, :1]  # Exact, where the mean of far-off coordinates would be rounded.
        points = (points - points.mean(1, keepdim=True)) @ self.to_z_up
        radius = points.square().sum(2, keepdim=True).amax(1, keepdim=True).sqrt()
        return self.classifier(points / radius).softmax(1)


def export_onnx(classifier: Classifier, path: Path, up: str | None = None, clean: bool | None = None) -> float:
    """Write both files once onnxruntime agrees with PyTorch, and return their largest difference."""
    up = classifier.up_axis(up)
    deployed = _Deployed(classifier, up).eval()
    trial = 40 * torch.rand(5, classifier.num_points, 3, generator=torch.Generator().manual_seed(0)) + 7
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), ops.plain_forms():
        expected = finite(deployed(trial)).numpy()
        try:
            program = torch.onnx.export(
                deployed,
                (trial[:2],),
                input_names=["points"],
                output_names=["probabilities"],
                dynamic_shapes=[{0: "batch"}],
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().splitlines()[0][:300]
            name = type(classifier.model.backbone).__name__
            raise UserError(
                f"{name} can't be traced for ONNX, so nothing was written. PyTorch says: {cause}"
            ) from error
    assert program is not None
    model = program.model_proto
    for graph in (model.graph, *model.functions):
        _strip_traces(graph)
    onnx.helper.set_model_props(model, {"classes": json.dumps(classifier.classes), "up": up})

    content = model.SerializeToString()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = [session.run(None, {"points": batch.numpy()})[0] for batch in trial.split([1, 4])]
    except Exception as error:  # Its exceptions share no other base.
        raise UserError(f"onnxruntime can't run the traced model, so nothing was written: {error}") from error
    difference = float(np.abs(np.concatenate(found) - expected).max())
    if not difference <= _TOLERANCE:
        raise UserError(f"onnxruntime's probabilities differ from PyTorch's by {difference:.2g}. Nothing was written.")
    preparation = _PREPARE.format(count=classifier.num_points, up=up, clean=classifier.cleans(clean))
    write_text(preparation_path(path), Path(scans.__file__).read_text(encoding="utf-8") + preparation)
    write_bytes(path, content)
    return difference


def _strip_traces(graph: onnx.GraphProto | onnx.FunctionProto) -> None:
    """They hold the paths of the machine that exported."""
    for node in graph.node:
        del node.metadata_props[:]
        for attribute in node.attribute:
            _strip_traces(attribute.g)


def preparation_path(model: Path) -> Path:
    """A name that Python can import."""
    return model.with_name(f"prepare_{re.sub(r'[^0-9A-Za-z]', '_', model.stem)}.py")
