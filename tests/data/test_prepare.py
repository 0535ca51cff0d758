import numpy as np
import pytest

from pointdg.data.prepare import TO_Z_UP, prepare
from pointdg.errors import UserError

CLOUD = np.random.default_rng(0).normal(size=(200, 3)) * [1, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_any_unit_place_and_count_gives_the_same_normalised_cloud(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(4, 300), 3))
    scale = 10 ** random.uniform(-6, 6)
    cloud = prepare(points, 64)
    assert cloud.shape == (64, 3) and cloud.dtype == np.float32
    assert np.allclose(cloud.mean(axis=0), 0, atol=1e-6)
    assert np.linalg.norm(cloud, axis=1).max() == pytest.approx(1)
    assert len(np.unique(cloud, axis=0)) == min(64, len(points))
    assert np.allclose(prepare((points + random.uniform(-9e6, 9e6, 3)) * scale, 64), cloud, atol=1e-5)


def test_a_cloud_of_the_right_size_keeps_every_point_in_order():
    centred = CLOUD - CLOUD.mean(axis=0)
    assert np.allclose(prepare(CLOUD, 200), centred / np.linalg.norm(centred, axis=1).max(), atol=1e-6)


@pytest.mark.parametrize("up", TO_Z_UP)
def test_the_up_axis_goes_to_z_by_a_proper_rotation(up):
    rotation = np.linalg.lstsq(prepare(CLOUD, 200), prepare(CLOUD, 200, up), rcond=None)[0]
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    assert np.allclose(axis @ rotation, [0, 0, 1], atol=1e-5)
    assert np.linalg.det(rotation) == pytest.approx(1, abs=1e-5)


def test_unsigned_coordinates_do_not_wrap():
    points = np.random.default_rng(0).integers(1, 255, (50, 3))
    assert np.array_equal(prepare(points.astype(np.uint8), 50, "y"), prepare(points, 50, "y"))


@pytest.mark.parametrize("hole", [np.nan, np.inf, 0])
def test_holes_are_dropped(hole):
    assert np.array_equal(prepare(np.insert(CLOUD, range(0, 200, 5), hole, axis=0), 64), prepare(CLOUD, 64))


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.empty((0, 3)), "no points"),
        (np.full((9, 3), np.nan), "NaN"),
        (np.full((90, 3), 0.1), "coincide"),
        (np.zeros((90, 3)), "coincide"),
        (np.arange(9.0)[:, None] * [1, 2, 3], "one line"),
        (np.ones((9, 2)), "N × 3"),
    ],
)
def test_degenerate_clouds_are_refused(points, cause):
    with pytest.raises(UserError, match=cause):
        prepare(points, 16)
