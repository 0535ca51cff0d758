"""Write a checkpoint as ONNX, check it with onnxruntime, and put the preparation of raw scans beside it.

pointdg export best.ckpt model.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.commands.arguments import add_checkpoint, add_preparation
from pointdg.errors import UserError, say
from pointdg.inference.classifier import load
from pointdg.inference.export import export_onnx, preparation_path


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("output", type=Path, metavar="MODEL.onnx")
    add_preparation(parser)


def run(arguments: Namespace) -> None:
    if arguments.output.suffix.lower() != ".onnx":
        raise UserError(f"The output's name must end in .onnx, which {arguments.output} doesn't.")
    classifier = load(arguments.checkpoint, trust=arguments.trust, votes=arguments.votes)
    difference = export_onnx(classifier, arguments.output, arguments.up, arguments.clean, arguments.units)
    say(f"Wrote {arguments.output}. onnxruntime agrees with PyTorch to {difference:.1e}.")
    preparation = classifier.preparation(arguments.clean, arguments.units)
    known = "; and known, false for an object that is none of them" * classifier.rejects
    shape = ", ".join(map(str, preparation.shape))
    say(f"points (batch, {shape}) -> probabilities of {', '.join(classifier.classes)}{known}")
    needs = "NumPy and SciPy" if preparation.readings else "NumPy"
    say(f"Make its input with prepare(scan) from {preparation_path(arguments.output)}, which needs {needs} alone.")
