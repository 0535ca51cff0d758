"""Classify meshes and scans: files, or every readable file below a folder.

pointdg predict best.ckpt scans/ chair.stl --up y --csv
pointdg predict model frame.png --scene
"""

import csv
import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointdg import ops
from pointdg.commands.arguments import add_checkpoint, add_preparation, names
from pointdg.data.listing import BadFiles
from pointdg.data.objects import find_files, is_note, walk
from pointdg.data.readers.depth import is_depth_image
from pointdg.errors import UserError, printable
from pointdg.files import as_text, write_bytes
from pointdg.inference.classifier import Classifier, Prediction, load
from pointdg.inference.scores import UNKNOWN

_OBJECTS_AT_ONCE = 256
_SHOWN_CLASSES = 3
_SCENES_DRAWN = 12
_CORNERS = [f"{axis}_{end}" for end in ("min", "max") for axis in "xyz"]


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_DIR")
    add_preparation(parser)
    parser.add_argument("--columns", type=names, metavar="X,Y,Z", help="their names or numbers in tables of points")
    parser.add_argument("--intrinsics", type=_intrinsics, metavar="FX,FY,CX,CY|FILE.json", help="depth images' camera")
    parser.add_argument("--mask", type=Path, metavar="FILE.png", help="the pixels of a depth image that count")
    parser.add_argument(
        "--scene", action="store_true", help="find several objects in each file, on a table or in a bin"
    )
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="where to draw scenes (default scene.png)")
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda, cuda:1, mps, ...")
    parser.add_argument("--embeddings", type=Path, metavar="FILE.npz", help="also save the features that the head sees")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print every probability, as JSON")
    formats.add_argument("--csv", action="store_true", help="print every probability, as CSV")


def _intrinsics(text: str) -> str | list[str]:
    return names(text) if text.count(",") == 3 and not Path(text).exists() else text


class _Answer(NamedTuple):
    """`box` has the six `_CORNERS` of an object in a scene."""

    name: str
    prediction: Prediction
    box: tuple[float, ...] = ()


def _files(arguments: Namespace, problems: list[str]) -> Iterator[Path]:
    for path in arguments.paths:
        files = find_files(path, arguments.intrinsics is not None) if path.is_dir() else [path]
        others = (
            {Path(path, *parts) for parts in walk(path) if not is_note(parts[-1])} - {*files} if path.is_dir() else ()
        )
        if others:
            print(
                printable(f"Passed over {len(others)} file(s) of other types, such as {min(others)}"), file=sys.stderr
            )
        if not files:
            problems.append(f"{path}: the folder holds no meshes or point clouds")
        yield from files


def _objects(classifier: Classifier, arguments: Namespace, problems: list[str]) -> Iterator[_Answer]:
    def read() -> Iterator[tuple[str, np.ndarray]]:
        settings = arguments.clean, arguments.columns, arguments.units, arguments.intrinsics, arguments.mask
        for file in _files(arguments, problems):
            try:
                yield from classifier.read(file, arguments.up, *settings)
            except UserError as error:
                problems.append(str(error))

    objects = read()
    while chunk := list(islice(objects, _OBJECTS_AT_ONCE)):
        files, clouds = zip(*chunk, strict=True)
        yield from map(_Answer, files, classifier.classify(clouds))


def _scenes(classifier: Classifier, arguments: Namespace, problems: list[str]) -> Iterator[_Answer]:
    from pointdg.data.readers import naming, read_shape
    from pointdg.figures.scene import DRAWN, scenes
    from pointdg.inference.scene import SceneObject, objects_in, scene_points
    from pointdg.report.plots import encoded, style

    drawn = dict[str, tuple[np.ndarray, list[SceneObject]]]()
    for file in _files(arguments, problems):
        try:
            with naming(file):
                shape = read_shape(
                    file, classifier.columns(file, arguments.columns), arguments.intrinsics, arguments.mask
                )
                found = objects_in(classifier, shape, arguments.units, arguments.up)
        except UserError as error:
            problems.append(str(error))
            continue
        if not found:
            print(printable(f"{file}: no object was found."), file=sys.stderr)
        if len(drawn) < _SCENES_DRAWN:
            points = scene_points(shape)
            drawn[str(file)] = points[np.random.default_rng(0).permutation(len(points))[:DRAWN]], found
        for number, each in enumerate(found, 1):
            yield _Answer(f"{file}#{number}", each.prediction, (*each.box.flatten().tolist(),))
    if drawn:
        with style():
            write_bytes(arguments.picture, encoded(scenes(drawn)))
        print(printable(f"{len(drawn)} scene(s) are drawn in {arguments.picture}."), file=sys.stderr)


def _check(arguments: Namespace) -> None:
    if arguments.picture and not arguments.scene:
        raise UserError("--picture would do nothing without --scene.")
    if arguments.scene and arguments.clean is False:
        raise UserError("--no-clean can't be honoured: --scene finds objects by removing their background.")
    if arguments.mask and (len(arguments.paths) > 1 or arguments.paths[0].is_dir()):
        raise UserError("--mask is for one depth image. For several, put NAME_mask.png beside each NAME.png.")
    arguments.picture = (arguments.picture or Path("scene.png")).expanduser() if arguments.scene else None
    for option, path, suffix in (
        ("--embeddings", arguments.embeddings, ".npz"),
        ("--picture", arguments.picture, ".png"),
    ):
        if path and path.suffix.lower() != suffix:
            raise UserError(f"{option} names the {suffix} file to write, not {path}.")
        inputs = map(Path.resolve, [*arguments.paths, *filter(None, [arguments.mask])])
        if path and (path.resolve() in inputs or is_depth_image(path, camera_given=True)):
            raise UserError(f"{option} would overwrite {path}, which is a scan. Name another file with {option}.")


def run(arguments: Namespace) -> None:
    """Files that can't be read are reported at the end, and don't stop the others."""
    _check(arguments)
    ops.reuse_freed_memory()
    classifier = load(arguments.checkpoint, arguments.device, arguments.trust, arguments.votes)
    classifier.up_axis(arguments.up), classifier.preparation(units=arguments.units)  # Once, and not for each file.
    problems: list[str] = []
    answers = [*(_scenes if arguments.scene else _objects)(classifier, arguments, problems)]
    corners = _CORNERS if arguments.scene else []

    if arguments.json:
        records = [
            {"file": name, "class": p.label, "probabilities": p.probabilities}
            | ({"box": [box[:3], box[3:]]} if box else {})
            for name, p, box in answers
        ]
        print(json.dumps(records, indent=1))
    elif arguments.csv:
        rows: list[list[object]] = [
            [printable(name), printable(p.label or UNKNOWN), *(round(x, 6) for x in (*box, *p.probabilities.values()))]
            for name, p, box in answers
        ]
        header: list[object] = ["file", "class", *corners, *(f"p({printable(name)})" for name in classifier.classes)]
        csv.writer(sys.stdout, lineterminator="\n").writerows(map(as_text, row) for row in [header, *rows])
    elif answers:
        from pointdg.report.summary import print_table

        lines = ([name, p.label or UNKNOWN, _likeliest(p), *(f"{x:.5g}" for x in box)] for name, p, box in answers)
        print_table(["file", "class", "probabilities", *corners], lines, 3)
    if arguments.embeddings and answers:
        _save_embeddings(arguments.embeddings.expanduser(), answers)
    if problems:
        raise BadFiles(problems)


def _save_embeddings(path: Path, answers: list[_Answer]) -> None:
    files, predictions, _ = zip(*answers, strict=True)
    embeddings, labels = np.stack([each.embedding for each in predictions]), [p.label or UNKNOWN for p in predictions]
    if not embeddings.size:
        raise UserError("This model has no embedding. Give it a method features(points), as PooledClassifier has.")
    np.savez(content := io.BytesIO(), files=files, labels=labels, embeddings=embeddings)
    write_bytes(path, content.getvalue())


def _likeliest(prediction: Prediction) -> str:
    ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {chance:.2f}" for name, chance in ranked[:_SHOWN_CLASSES])
