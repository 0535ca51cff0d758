"""A classifier as an ONNX file, with a module beside it that prepares raw scans."""

import json
import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.data import pieces, scans
from pointdg.data.prepare import Preparation
from pointdg.data.units import MILLIMETRES
from pointdg.errors import UserError
from pointdg.files import write_bytes, write_text
from pointdg.inference.classifier import Classifier, finite

# Two runtimes may break a near tie between neighbours differently.
_TOLERANCE = 0.01
_INT8_TOLERANCE = 0.05
_PREPARE = '''

def prepare(scan: np.ndarray) -> np.ndarray:
    """The model's input (1, {count}, 3) for a raw scan (N, 3) with {up} up, exactly as `pointdg predict` draws it."""
    points = choose_points(scan, {count}, {up!r}, clean={clean})[0]
    return (points - points[0]).astype(np.float32)[None]
'''
_PREPARE_READINGS = '''

def prepare(scan: np.ndarray) -> np.ndarray:
    """The model's input (1, {readings}, {count}, 3): the guesses of `pointdg predict` at a raw scan's object."""
    found = np.resize(choose_readings(scan, {count}, {up!r}, {readings})[0], ({readings}, {count}, 3))
    return (found - found[0, 0]).astype(np.float32)[None]
'''


class _Deployed(nn.Module):
    to_z_up: Tensor

    def __init__(self, classifier: Classifier, up: str, unit: str | None) -> None:
        super().__init__()
        self.classifier, self.unit = classifier, unit
        axes, signs = scans.TO_Z_UP[up]
        self.register_buffer("to_z_up", torch.eye(3)[:, axes] * torch.tensor(signs))

    def forward(self, points: Tensor) -> tuple[Tensor, ...]:
        points = points if points.ndim == 4 else points[:, None]
        points = points - points[:, :, :1]  # Exact, where the mean of far-off coordinates would be rounded.
        points = (points - points.mean(2, keepdim=True)) @ self.to_z_up
        if self.unit:
            points = points * MILLIMETRES[self.unit]
        else:
            points = points / points.square().sum(3, keepdim=True).amax(2, keepdim=True).sqrt()
        answers = self.classifier.answers(points)
        return (answers.logits.softmax(1), answers.known) if self.classifier.rejects else (answers.logits.softmax(1),)


def export_onnx(
    classifier: Classifier,
    path: Path,
    up: str | None = None,
    clean: bool | None = None,
    units: str | None = None,
    int8: Sequence[np.ndarray] = (),
) -> float:
    """Write both files once onnxruntime agrees with PyTorch, and return their largest difference.

    Given clouds that `read` made as `int8`, it rounds the convolutions, and returns the mean difference on those.
    """
    up, preparation = classifier.up_axis(up), classifier.preparation(clean, units)
    deployed = _Deployed(classifier, up, preparation.unit).eval()
    trial = 40 * torch.rand(5, *preparation.shape, generator=torch.Generator().manual_seed(0)) + 7
    if classifier.preprocessing["any_orientation"]:  # A cube has no principal axes.
        trial = trial.square() * torch.tensor([0.03, 0.02, 0.01])
    trial /= MILLIMETRES[preparation.unit or "mm"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), ops.plain_forms():
        expected = finite(deployed(trial)[0]).numpy()
        try:
            program = torch.onnx.export(
                deployed,
                (trial[:2],),
                input_names=["points"],
                output_names=["probabilities", "known"] if classifier.rejects else ["probabilities"],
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
    named = {"classes": json.dumps(classifier.classes), "up": up}
    onnx.helper.set_model_props(model, named | ({"units": preparation.unit} if preparation.unit else {}))

    content = model.SerializeToString()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = [session.run(None, {"points": batch.numpy()})[0] for batch in trial.split([1, 4])]
    except Exception as error:  # Its exceptions share no other base.
        raise UserError(f"onnxruntime can't run the traced model, so nothing was written: {error}") from error
    difference = float(np.abs(np.concatenate(found) - expected).max())
    if not difference <= _TOLERANCE:
        raise UserError(f"onnxruntime's probabilities differ from PyTorch's by {difference:.2g}. Nothing was written.")
    if int8:
        # Back in the files' own axes and unit, as the graph takes them.
        samples = (np.stack(int8) @ deployed.to_z_up.numpy().T / MILLIMETRES[preparation.unit or "mm"]).astype(
            np.float32
        )
        content, difference = _in_bytes(model, session, np.array_split(samples, -(-len(samples) // 8)))
    write_text(preparation_path(path), _preparation_module(preparation, up))
    write_bytes(path, content)
    return difference


def _in_bytes(
    model: onnx.ModelProto, plain: onnxruntime.InferenceSession, batches: list[np.ndarray]
) -> tuple[bytes, float]:
    from pointdg.inference.quantising import quantised

    content = quantised(model, batches).SerializeToString()
    sessions = plain, onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    before, after = (np.concatenate([each.run(None, {"points": batch})[0] for batch in batches]) for each in sessions)
    difference = float(np.abs(after - before).max(axis=1).mean())
    if not difference <= _INT8_TOLERANCE:
        raise UserError(f"In bytes the probabilities move by {difference:.2f} on average. Export it without --int8.")
    return content, difference


def _preparation_module(preparation: Preparation, up: str) -> str:
    """pointdg's own source, so that the two can't differ."""
    source, count = Path(scans.__file__).read_text(encoding="utf-8"), preparation.num_points
    if not preparation.readings:
        return source + _PREPARE.format(count=count, up=up, clean=preparation.clean)
    more = re.sub(r"(?m)^from pointdg\..*\n", "", Path(pieces.__file__).read_text(encoding="utf-8"))
    return f"{source}\n\n{more}" + _PREPARE_READINGS.format(count=count, up=up, readings=preparation.readings)


def _strip_traces(graph: onnx.GraphProto | onnx.FunctionProto) -> None:
    """They hold the paths of the machine that exported."""
    for node in graph.node:
        del node.metadata_props[:]
        for attribute in node.attribute:
            _strip_traces(attribute.g)


def preparation_path(model: Path) -> Path:
    """A name that Python can import."""
    return model.with_name(f"prepare_{re.sub(r'[^0-9A-Za-z]', '_', model.stem)}.py")
