"""Classify meshes and scans: files, or every readable file below a folder.

pointdg predict best.ckpt scans/ chair.stl --up y --csv
"""

import csv
import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pointdg import ops
from pointdg.commands.arguments import add_checkpoint, add_preparation, names
from pointdg.data.listing import BadFiles
from pointdg.data.objects import find_files, is_note, walk
from pointdg.errors import UserError, printable
from pointdg.files import as_text, write_bytes
from pointdg.inference.classifier import Classifier, Prediction, load

_OBJECTS_AT_ONCE = 256
_SHOWN_CLASSES = 3


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_DIR")
    add_preparation(parser)
    parser.add_argument("--columns", type=names, metavar="X,Y,Z", help="their names or numbers in tables of points")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:1, mps, ...")
    parser.add_argument("--embeddings", type=Path, metavar="FILE.npz", help="also save the features that the head sees")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print every probability, as JSON")
    formats.add_argument("--csv", action="store_true", help="print every probability, as CSV")


def _objects(classifier: Classifier, arguments: Namespace, problems: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    up = classifier.up_axis(arguments.up)
    for path in arguments.paths:
        files = find_files(path) if path.is_dir() else [path]
        others = (
            {Path(path, *parts) for parts in walk(path) if not is_note(parts[-1])} - {*files} if path.is_dir() else ()
        )
        if others:
            print(
                printable(f"Passed over {len(others)} file(s) of other types, such as {min(others)}"), file=sys.stderr
            )
        if not files:
            problems.append(f"{path}: the folder holds no meshes or point clouds")
        for file in files:
            try:
                yield from classifier.read(file, up, arguments.clean, arguments.columns)
            except UserError as error:
                problems.append(str(error))


def run(arguments: Namespace) -> None:
    """Files that can't be read are reported at the end, and don't stop the others."""
    if arguments.embeddings and arguments.embeddings.suffix.lower() != ".npz":
        raise UserError(f"--embeddings names the .npz file to write, not {arguments.embeddings}.")
    if arguments.embeddings and arguments.embeddings.resolve() in map(Path.resolve, arguments.paths):
        raise UserError(f"--embeddings would overwrite {arguments.embeddings}, which is to be classified.")
    ops.reuse_freed_memory()
    classifier = load(arguments.checkpoint, arguments.device, arguments.trust, arguments.votes)
    problems: list[str] = []
    answers: list[tuple[str, Prediction]] = []
    objects = _objects(classifier, arguments, problems)
    while chunk := list(islice(objects, _OBJECTS_AT_ONCE)):
        files, clouds = zip(*chunk, strict=True)
        answers += zip(files, classifier.classify(clouds), strict=True)

    if arguments.json:
        records = [{"file": name, "class": p.label, "probabilities": p.probabilities} for name, p in answers]
        print(json.dumps(records, indent=1))
    elif arguments.csv:
        rows: list[list[object]] = [
            [printable(name), printable(p.label), *(round(chance, 6) for chance in p.probabilities.values())]
            for name, p in answers
        ]
        header: list[object] = ["file", "class", *(f"p({printable(name)})" for name in classifier.classes)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(as_text, row) for row in [header, *rows])
    elif answers:
        from pointdg.report.summary import print_table

        print_table(["file", "class", "probabilities"], ([name, p.label, _likeliest(p)] for name, p in answers), 3)
    if arguments.embeddings and answers:
        _save_embeddings(arguments.embeddings.expanduser(), answers)
    if problems:
        raise BadFiles(problems)


def _save_embeddings(path: Path, answers: list[tuple[str, Prediction]]) -> None:
    files, predictions = zip(*answers, strict=True)
    embeddings = np.stack([each.embedding for each in predictions])
    if not embeddings.size:
        raise UserError("This model has no embedding. Give it a method features(points), as PooledClassifier has.")
    np.savez(content := io.BytesIO(), files=files, labels=[each.label for each in predictions], embeddings=embeddings)
    write_bytes(path, content.getvalue())


def _likeliest(prediction: Prediction) -> str:
    ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {chance:.2f}" for name, chance in ranked[:_SHOWN_CLASSES])
