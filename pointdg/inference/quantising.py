"""Rounds an exported model's convolutions to bytes."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from pointdg.errors import UserError


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, batches: Sequence[np.ndarray]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"points": batch} for batch in self.batches), None)


def quantised(model: onnx.ModelProto, batches: Sequence[np.ndarray]) -> onnx.ModelProto:
    """The `batches` of inputs set each layer's range. Everything else stays in float32."""
    if not any(node.op_type == "Conv" for node in model.graph.node):
        raise UserError("--int8 would do nothing: it rounds convolutions, and only backbone=multiview is made of them.")
    with tempfile.TemporaryDirectory() as scratch:
        plain, rounded = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(model, plain)
        # It advises a preprocessing that PyTorch's exporter has done.
        logging.root.addFilter(quiet := logging.Filter("pointdg"))
        try:
            quantization.quantize_static(
                plain,
                rounded,
                _Samples(batches),
                op_types_to_quantize=["Conv", "Relu", "Add"],
                nodes_to_quantize=_convolutional(model.graph),
                per_channel=True,
                # Weights of 7 bits can't overflow on processors without VNNI.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.root.removeFilter(quiet)
        return onnx.load(rounded)


def _convolutional(graph: onnx.GraphProto) -> list[str]:
    """The convolutions, with the activations and the residual sums that follow them."""
    names, outputs = [], set[str]()
    for node in graph.node:
        if node.op_type == "Conv" or (node.op_type in ("Relu", "Add") and outputs.issuperset(node.input)):
            names.append(node.name)
            outputs.update(node.output)
    return names
