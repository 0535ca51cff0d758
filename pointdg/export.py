"""A classifier as one ONNX file, from raw points to class probabilities."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.dgcnn import DGCNN
from pointdg.backbones.pointnet import PointNet
from pointdg.classifier import Classifier
from pointdg.data.prepare import TO_Z_UP, up_axis
from pointdg.errors import UserError
from pointdg.files import atomic_path

# Two runtimes may break a near tie between neighbours differently.
_TOLERANCE = 0.01


class _Deployed(nn.Module):
    to_z_up: Tensor

    def __init__(self, classifier: Classifier, up: str) -> None:
        super().__init__()
        self.classifier = classifier
        axes, signs = TO_Z_UP[up]
        self.register_buffer("to_z_up", torch.eye(3)[:, axes] * torch.tensor(signs))

    def forward(self, points: Tensor) -> Tensor:
        points = points - points[:, :1]  # Exact, where the mean of far-off coordinates would be rounded.
        points = (points - points.mean(1, keepdim=True)) @ self.to_z_up
        radius = points.square().sum(2, keepdim=True).amax(1, keepdim=True).sqrt()
        return self.classifier(points / radius).softmax(1)


def export_onnx(classifier: Classifier, path: Path, up: str = "z") -> float:
    """Write the file once onnxruntime agrees with PyTorch, and return their largest difference."""
    if not isinstance(classifier.model.backbone, PointNet | DGCNN):
        raise UserError(f"Only PointNet and DGCNN export to ONNX, not {type(classifier.model.backbone).__name__}.")
    deployed = _Deployed(classifier, up_axis(up)).eval()
    trial = 40 * torch.rand(5, classifier.num_points, 3, generator=torch.Generator().manual_seed(0)) + 7
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), ops.plain_forms():
        program = torch.onnx.export(
            deployed,
            (trial[:2],),
            input_names=["points"],
            output_names=["probabilities"],
            dynamic_shapes=[{0: "batch"}],
            verbose=False,
        )
        expected = deployed(trial).numpy()
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that exported.
    onnx.helper.set_model_props(model, {"classes": json.dumps(classifier.classes), "up": up})

    content = model.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    found = [session.run(None, {"points": batch.numpy()})[0] for batch in trial.split([1, 4])]
    difference = float(np.abs(np.concatenate(found) - expected).max())
    if not difference <= _TOLERANCE:
        raise UserError(f"onnxruntime's probabilities differ from PyTorch's by {difference:.2g}. Nothing was written.")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
    return difference
