"""Write a PointNet or DGCNN checkpoint as ONNX, normalisation included, and check it with onnxruntime.

pointdg export best.ckpt model.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.classifier import load
from pointdg.commands.arguments import add_checkpoint, add_up
from pointdg.errors import UserError
from pointdg.export import export_onnx


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("output", type=Path, metavar="MODEL.onnx")
    add_up(parser)


def run(arguments: Namespace) -> None:
    if arguments.output.suffix.lower() != ".onnx":
        raise UserError(f"The output's name must end in .onnx, which {arguments.output} doesn't.")
    classifier = load(arguments.checkpoint, trust=arguments.trust, votes=arguments.votes)
    difference = export_onnx(classifier, arguments.output, arguments.up)
    print(f"Wrote {arguments.output}. onnxruntime agrees with PyTorch to {difference:.1e}.")
    print(f"points (batch, {classifier.num_points}, 3) -> probabilities of {', '.join(classifier.classes)}")
