"""Classify meshes and scans: files, or every readable file below a folder.

pointdg predict best.ckpt scans/ chair.stl --up y --csv
"""

import csv
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pointdg import ops
from pointdg.classifier import Prediction, load
from pointdg.commands.arguments import add_checkpoint, add_up
from pointdg.data.listing import BadFiles
from pointdg.data.objects import find_files, load_objects
from pointdg.data.prepare import up_axis
from pointdg.errors import UserError
from pointdg.runs import as_text

_OBJECTS_AT_ONCE = 256
_SHOWN_CLASSES = 3


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_DIR")
    add_up(parser)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "mps"])
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print every probability, as JSON")
    formats.add_argument("--csv", action="store_true", help="print every probability, as CSV")


def _objects(paths: list[Path], num_points: int, up: str, problems: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    for path in paths:
        files = find_files(path) if path.is_dir() else [path]
        if not files:
            problems.append(f"{path}: the folder holds no meshes or point clouds")
        for file in files:
            try:
                yield from load_objects(file, num_points, up)
            except UserError as error:
                problems.append(str(error))


def run(arguments: Namespace) -> None:
    """Files that can't be read are reported at the end, and don't stop the others."""
    ops.reuse_freed_memory()
    classifier = load(arguments.checkpoint, arguments.device, arguments.trust, arguments.votes)
    problems: list[str] = []
    answers: list[tuple[str, Prediction]] = []
    objects = _objects(arguments.paths, classifier.num_points, up_axis(arguments.up), problems)
    while chunk := list(islice(objects, _OBJECTS_AT_ONCE)):
        names, clouds = zip(*chunk, strict=True)
        answers += zip(names, classifier.classify(clouds), strict=True)

    if arguments.json:
        records = [{"file": name, "class": p.label, "probabilities": p.probabilities} for name, p in answers]
        print(json.dumps(records, indent=1))
    elif arguments.csv:
        rows: list[list[object]] = [
            [name, p.label, *(round(chance, 6) for chance in p.probabilities.values())] for name, p in answers
        ]
        header: list[object] = ["file", "class", *(f"p({name})" for name in classifier.classes)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(as_text, row) for row in [header, *rows])
    elif answers:
        from pointdg.report.summary import print_table

        print_table(["file", "class", "probabilities"], ([name, p.label, _likeliest(p)] for name, p in answers), 3)
    if problems:
        raise BadFiles(problems)


def _likeliest(prediction: Prediction) -> str:
    ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {chance:.2f}" for name, chance in ranked[:_SHOWN_CLASSES])
