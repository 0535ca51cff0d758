import numpy as np
import pytest

from pointdg.data.prepare import Preparation, prepare
from pointdg.data.scans import TO_Z_UP, choose_points
from pointdg.errors import UserError

CLOUD = np.random.default_rng(0).normal(size=(200, 3)) * [1, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_any_unit_place_and_count_gives_the_same_normalised_cloud(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(12, 300), 3))
    scale = 10 ** random.uniform(-6, 6)
    cloud = prepare(points, 64)
    assert cloud.shape == (64, 3) and cloud.dtype == np.float32
    assert np.allclose(cloud.mean(axis=0), 0, atol=1e-6)
    assert np.linalg.norm(cloud, axis=1).max() == pytest.approx(1)
    assert len(np.unique(cloud, axis=0)) == min(64, len(points))
    assert np.allclose(prepare((points + random.uniform(-9e6, 9e6, 3)) * scale, 64), cloud, atol=1e-5)


def as_set(cloud):
    return cloud[np.lexsort(cloud.round(4).T)]


def test_a_cloud_of_the_right_size_keeps_every_point():
    centred = CLOUD - CLOUD.mean(axis=0)
    assert np.allclose(as_set(prepare(CLOUD, 200)), as_set(centred / np.linalg.norm(centred, axis=1).max()), atol=1e-6)


@pytest.mark.parametrize("up", TO_Z_UP)
def test_the_up_axis_goes_to_z_by_a_proper_rotation(up):
    axes, signs = TO_Z_UP[up]
    rotation = np.eye(3)[:, axes] * signs
    assert np.array_equal(np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1) @ rotation, [0, 0, 1])
    assert np.linalg.det(rotation) == 1
    assert np.array_equal(prepare(CLOUD, 64, up), prepare(CLOUD @ rotation, 64))


@pytest.mark.parametrize("count", [40, 64, 200, 5000])
def test_the_order_of_the_rows_does_not_matter(count):
    random = np.random.default_rng(count)
    points = random.integers(-20, 20, (count, 3)).astype(np.float32)  # A lattice, with ties in every coordinate.
    assert np.array_equal(prepare(random.permutation(points), 64), prepare(points, 64))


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
        (np.arange(90.0)[:, None] * [1, 2, 3], "one line"),
        (np.tile(CLOUD[:11], (50, 1)), "11 distinct points are too few"),
        (np.ones((9, 2)), "N × 3"),
    ],
)
def test_degenerate_clouds_are_refused(points, cause):
    with pytest.raises(UserError, match=cause):
        prepare(points, 16)


def table(random, count):
    """A top on four legs, which together get a thirtieth of the points."""
    legs = count // 30
    feet = random.choice([-0.9, 0.9], (legs, 2)) * [1, 0.5]
    top = random.uniform([-1, -0.5, 0.95], [1, 0.5, 1], (count - legs, 3))
    return np.concatenate([top, np.column_stack([feet, random.uniform(0, 0.95, legs)])]) + np.array([0.3, 0.2, 2])


def kept(points):
    return len(np.unique(choose_points(points, 2 * len(points))[0], axis=0))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("count", [30, 128, 1000, 4000])
def test_a_clean_cloud_keeps_its_thin_legs_however_sparse(seed, count):
    assert kept(table(np.random.default_rng(seed), count)) == count


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("strays", "clumped", "holes"),
    [(1, False, 0), (5, False, 1), (5, True, 0), (25, True, 0), (200, True, 0), (40, False, 40)],
)
def test_strays_and_holes_leave_the_clean_cloud(seed, strays, clumped, holes):
    random = np.random.default_rng(seed)
    clean = table(random, 1000)
    directions = random.normal(size=(1 if clumped else strays, 3)) + 0.01 * random.normal(size=(strays, 3))
    far = clean.mean(axis=0) + (10 if strays > 5 and clumped else 3.5) * directions / np.linalg.norm(
        directions, axis=1, keepdims=True
    )
    dirty = random.permutation(np.concatenate([clean, far, np.zeros((holes, 3))]))
    assert np.array_equal(prepare(dirty, 512), prepare(clean, 512))
    assert not np.allclose(prepare(dirty, 2048, clean=False), prepare(clean, 2048), atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_fifth_of_scattered_strays_does_not_shrink_the_object(seed):
    random = np.random.default_rng(seed)
    dirty = np.concatenate([table(random, 1000), random.uniform(-6, 6, (200, 3))])
    assert np.ptp(choose_points(dirty, 2048)[0], axis=0).max() < 2.6


def test_a_large_scan_loses_its_strays_too():
    random = np.random.default_rng(0)
    dirty = np.concatenate([table(random, 200_000), random.uniform(5, 50, (2000, 3))])
    assert choose_points(dirty, 1024)[0].max() < 3.01


def test_holes_that_a_pose_has_moved_are_one_stray():
    clean = table(np.random.default_rng(0), 1000)
    assert np.array_equal(prepare(np.concatenate([clean, np.full((300, 3), 7.0)]), 512), prepare(clean, 512))


def test_a_second_piece_and_a_real_point_at_the_origin_stay():
    lattice = np.indices((10, 10, 10)).reshape(3, -1).T
    assert kept(lattice) == 1000
    assert kept(np.concatenate([lattice, lattice[:60] + 20])) == 1060


def test_published_preprocessing_keeps_strays_and_order():
    dirty = np.concatenate([CLOUD, [[50, 50, 50]]])
    assert np.linalg.norm(Preparation(201, False, published=True).of_points(dirty, "z").cloud[-1]) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_any_mixture_of_clumps_gives_a_normalised_cloud_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    clumps = [
        random.normal(size=(int(10 ** random.uniform(0, 3.5)), 3))
        * 10 ** random.uniform(-3, 1, 3)
        * (random.random(3) > 0.1)
        + random.normal(size=3) * random.choice([0, 1, 1e3, 1e37])
        for _ in range(random.integers(1, 6))
    ]
    points, count = np.concatenate(clumps).astype(random.choice(["f4", "f8"])), random.choice([3, 64, 1024])
    try:
        cloud = prepare(points, count)
    except UserError as error:
        assert "shape" in str(error)
    else:
        assert cloud.shape == (count, 3) and np.linalg.norm(cloud, axis=1).max() == pytest.approx(1)
