"""Write a checkpoint as ONNX, check it with onnxruntime, and put the preparation of raw scans beside it.

pointdg export best.ckpt model.onnx
"""

from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

import numpy as np

from pointdg.commands.arguments import add_checkpoint, add_preparation
from pointdg.data.objects import find_files
from pointdg.errors import UserError, say
from pointdg.inference.classifier import Classifier, load
from pointdg.inference.export import export_onnx, preparation_path

_FEWEST_SAMPLES, _MOST_SAMPLES = 8, 128


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("output", type=Path, metavar="MODEL.onnx")
    add_preparation(parser)
    parser.add_argument("--int8", type=Path, metavar="DIR", help="round convolutions to bytes, ranged on these scans")


def _samples(classifier: Classifier, arguments: Namespace) -> list[np.ndarray]:
    files = find_files(arguments.int8) if arguments.int8.is_dir() else []
    settings = arguments.up, arguments.clean, None, arguments.units
    found = (classifier.read(files[index], *settings) for index in np.random.default_rng(0).permutation(len(files)))
    clouds = [*islice((cloud for objects in found for _, cloud in objects), _MOST_SAMPLES)]
    if len(clouds) < _FEWEST_SAMPLES:
        raise UserError(
            f"--int8 needs a folder of {_FEWEST_SAMPLES} or more scans, and {arguments.int8} has {len(clouds)}."
        )
    return clouds


def run(arguments: Namespace) -> None:
    if arguments.output.suffix.lower() != ".onnx":
        raise UserError(f"The output's name must end in .onnx, which {arguments.output} doesn't.")
    classifier = load(arguments.checkpoint, trust=arguments.trust, votes=arguments.votes)
    samples = _samples(classifier, arguments) if arguments.int8 else []
    difference = export_onnx(classifier, arguments.output, arguments.up, arguments.clean, arguments.units, samples)
    if samples:
        say(
            f"Wrote {arguments.output}. On {len(samples)} scans, the probabilities move by {difference:.3f} on average."
        )
    else:
        say(f"Wrote {arguments.output}. onnxruntime agrees with PyTorch to {difference:.1e}.")
    preparation = classifier.preparation(arguments.clean, arguments.units)
    known = "; and known, false for an object that is none of them" * classifier.rejects
    shape = ", ".join(map(str, preparation.shape))
    say(f"points (batch, {shape}) -> probabilities of {', '.join(classifier.classes)}{known}")
    needs = "NumPy and SciPy" if preparation.readings else "NumPy"
    say(f"Make its input with prepare(scan) from {preparation_path(arguments.output)}, which needs {needs} alone.")
