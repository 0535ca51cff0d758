"""Finds and classifies the objects in a view of a table or a bin."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from pointdg.data.pieces import convex_pieces, radius_of
from pointdg.data.readers.shape import Shape
from pointdg.data.scans import NoShapeError, without_gaps, without_holes
from pointdg.data.scenes import split_scene
from pointdg.data.units import MILLIMETRES, mismatch
from pointdg.errors import UserError
from pointdg.inference.classifier import UNITS_OPTION, Classifier, Prediction

# Against the radius of the smallest class, and of the largest.
_SPECK, _WIDEST_SCENE = 0.25, 300
# The share of a piece that must be known objects, for it to be taken apart unless it is too wide for one.
_EXPLAINED, _TOO_WIDE = 0.85, 1.3
_NEAR, _GLANCE, _MESH_POINTS = 0.4, 128, 200_000


@dataclass(frozen=True)
class SceneObject:
    """`box` (2, 3) has the least and the greatest x, y and z of its `points` (n, 3), in the scene's own coordinates."""

    prediction: Prediction
    box: np.ndarray
    points: np.ndarray = field(repr=False)


def scene_points(shape: Shape) -> np.ndarray:
    try:
        return without_holes(without_gaps(shape.cloud(_MESH_POINTS)))
    except NoShapeError as error:
        raise UserError(str(error)) from None


def objects_in(classifier: Classifier, shape: Shape, units: str | None, up: str | None) -> list[SceneObject]:
    preparation = replace(classifier.preparation(units=units), readings=0, clean=False)
    points, axis = scene_points(shape), shape.up or classifier.up_axis(up)
    radii = np.divide(classifier.preprocessing["radii"], MILLIMETRES[shape.unit or preparation.unit or "mm"])
    if len(radii) and not radii.min() * _SPECK < (size := radius_of(_glance(points))) < radii.max() * _WIDEST_SCENE:
        raise mismatch(size / (5 * float(np.median(radii))), "its objects seem", UNITS_OPTION)

    def classified(pieces: list[np.ndarray]) -> list[SceneObject]:
        clouds, kept = [], []
        for piece in pieces:
            with suppress(UserError):  # The edge of a table may be a line.
                clouds.append(preparation.of_points(piece, axis, shape.unit).cloud)
                kept.append(piece)
        answers = zip(classifier.classify(clouds) if kept else [], kept, strict=True)
        return [
            SceneObject(answer, np.stack([(c := piece.T.copy()).min(1), c.max(1)]), piece) for answer, piece in answers
        ]

    widest = float(radii.max()) if len(radii) else None
    found = classified([points[rows] for rows in split_scene(points, widest)])
    # What is not known whole may be several objects that touch.
    found = [each for whole in found for each in _taken_apart(whole, classified, widest)]
    # An object hides parts of itself, so neighbours are joined where the model knows them better as one.
    while classifier.rejects and (pairs := _neighbours(found, widest)):
        wholes = classified([np.concatenate([found[a].points, found[b].points]) for a, b in pairs])
        joined, used = [], set[int]()
        for pair, whole in sorted(zip(pairs, wholes, strict=True), key=lambda each: -each[1].prediction.familiarity):
            apart = max(found[index].prediction.familiarity for index in pair)
            if whole.prediction.label is not None and whole.prediction.familiarity > apart and not used & {*pair}:
                joined.append(whole)
                used |= {*pair}
        if not joined:
            break
        found = [*joined, *(each for index, each in enumerate(found) if index not in used)]
    least = _SPECK * radii.min() if len(radii) else 0
    return sorted(
        (each for each in found if radius_of(_glance(each.points)) >= least), key=lambda each: -len(each.points)
    )


def _taken_apart(
    whole: SceneObject, classified: Callable[[list[np.ndarray]], list[SceneObject]], widest: float | None
) -> list[SceneObject]:
    if whole.prediction.label is not None:
        return [whole]
    parts = classified([whole.points[rows] for rows in convex_pieces(whole.points)])
    known = [len(each.points) for each in parts if each.prediction.label is not None]
    explained = sum(known) > _EXPLAINED * sum(len(each.points) for each in parts)
    return parts if len(parts) > 1 and (explained or not _fits(whole.points, widest)) else [whole]


def _fits(points: np.ndarray, widest: float | None) -> bool:
    return widest is None or radius_of(_glance(points)) < _TOO_WIDE * widest


def _glance(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // _GLANCE + 1].astype(np.float64)


def _neighbours(found: list[SceneObject], widest: float | None) -> list[tuple[int, int]]:
    """The pairs that lie close, and together are no larger than an object may be."""
    glances, pairs = [_glance(each.points) for each in found], []
    reaches = [_NEAR * radius_of(glance) for glance in glances]
    for a, b in itertools.combinations(range(len(found)), 2):
        reach, first, second = max(reaches[a], reaches[b]), found[a].box, found[b].box
        if np.maximum(first[0] - second[1], second[0] - first[1]).max() < reach:
            fits = _fits(np.concatenate([glances[a], glances[b]]), widest)
            pairs += [(a, b)] if fits and KDTree(glances[a]).query(glances[b])[0].min() < reach else []
    return pairs
