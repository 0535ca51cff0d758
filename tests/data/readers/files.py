"""Small clouds and meshes, and the means to write and measure them."""

from pathlib import Path

import numpy as np
import pytest

from pointdg.data.readers import read_cloud, read_shape
from pointdg.errors import UserError

REPOSITORY = Path(__file__).parents[3]
POINTS = np.random.default_rng(0).uniform(-2, 2, (40, 3)).round(4)
FAR = POINTS + np.array([500_000, 5_400_000, 300])
NORMALS = (POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)).round(4)
PYRAMID = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1, 1]], float)
PYRAMID_FACES = [[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4], [0, 3, 2, 1]]
PYRAMID_AREA = 4 + 4 * 2**0.5


def rows(template, points=POINTS):
    """Besides a point's values, a line may show its index, a row and column of a grid, a time and a shuffled index."""
    return "".join(
        template.format(*point, i=i, row=i // 8, col=i % 8, time=0.25 + i / 2, shuffled=i * 7 % len(points)) + "\n"
        for i, point in enumerate(points)
    )


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def refusal(path, columns=None):
    """The message that refuses a file, after the file's name."""
    with pytest.raises(UserError) as caught:
        read_cloud(path, columns=columns)
    name, _, message = str(caught.value).partition(": ")
    assert name == str(path)
    return message


def triangles(path):
    shape = read_shape(path)
    return shape.points[shape.faces]


def area(path):
    first, second, third = triangles(path).swapaxes(0, 1)
    return np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2


def random_rotation(random):
    rotation, _ = np.linalg.qr(random.normal(size=(3, 3)))
    return rotation * np.linalg.det(rotation)
