"""Telling objects from tables, walls, strays and each other, and finding those that look alike."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointdg.data.benchmarks import ray_casting as rays
from pointdg.data.benchmarks.machine_parts import parts
from pointdg.data.benchmarks.toy_parts import write_scene
from pointdg.data.look_alikes import POINTS, look_alikes
from pointdg.data.pieces import convex_pieces, readings
from pointdg.data.prepare import Preparation
from pointdg.data.readers import read_cloud
from pointdg.data.readers.shape import Shape
from pointdg.data.scenes import split_scene

PARTS = parts()


def view(things, random, window):
    """Points in a window of the image, and which of the things each is of."""
    depths, shown = rays.cast(rays.seen_from_above(things, random, 600), random)
    inside = np.zeros(shown.shape, bool)
    inside[240 - window : 240 + window : 2, 320 - window : 320 + window : 2] = True
    return rays.points_of(depths, inside), shown[inside & (depths > 0)]


def overlap(rows, wanted):
    return wanted[rows].sum() / (len(rows) + wanted.sum() - wanted[rows].sum())


@pytest.mark.parametrize("wall", [False, True])
@pytest.mark.parametrize("seed, name", [*enumerate(["gear", "tee", "bolt_m16", "flange"])])
def test_one_reading_is_the_object_in_any_frame_and_unit(seed, name, wall):
    random = np.random.default_rng(seed)
    lying = rays.resting(PARTS[name].triangles, random)
    things = [lying, rays.sheet((-200, -200, 0), (400, 0, 0), (0, 400, 0))]
    things += [rays.sheet((-200, lying[..., 1].max() + 3, 0), (400, 0, 0), (0, 0, 100))] * wall
    points, shown = view(things, random, 75)
    moved = Rotation.random(rng=random).apply(points) * 10 ** random.uniform(-3, 1) + random.normal(size=3)
    assert max(overlap(rows, shown == 0) for rows in readings(moved, 6)) > 0.85


@pytest.mark.parametrize("seed, name", [*enumerate(["washer", "plate", "flange", "bracket"])])
def test_the_first_reading_keeps_a_flat_part_and_drops_strays(seed, name):
    random = np.random.default_rng(seed)
    points, _ = view([rays.centred(PARTS[name].triangles)], random, 120)
    strays = points.mean(axis=0) + random.uniform(60, 120, (12, 3)) * random.choice([-1, 1], (12, 3))
    first = readings(np.concatenate([points, strays]), 6)[0]
    assert first.max() < len(points) and len(first) > 0.9 * len(points)


@pytest.mark.parametrize("seed", range(12))
def test_odd_clouds_get_readings_of_their_own_points(seed):
    random = np.random.default_rng(seed)
    count, sides = [13, 60, 200, 900][seed % 4], [(1, 1, 1), (1, 1, 0), (1, 0.01, 0.01)][seed % 3]
    cloud = random.uniform(size=(count, 3)) * sides
    cloud = (cloud * 9).round() if seed > 7 and sides[1] == 1 else cloud
    prepared = Preparation(32, unit="mm", readings=6).of_points(cloud, "z").cloud
    assert prepared.shape == (6, 32, 3) and np.isfinite(prepared).all()
    again = Preparation(32, unit="mm", readings=6).of_points(random.permutation(cloud), "z").cloud
    assert np.array_equal(prepared, again)


def test_balls_that_touch_are_parted_at_their_crease():
    x, y = np.random.default_rng(0).uniform([-2, -1], [2, 1], (9000, 2)).T
    seen = (np.abs(x) - 0.8) ** 2 + y**2 < 0.9
    points = np.column_stack([x[seen], y[seen], np.sqrt(1 - (np.abs(x[seen]) - 0.8) ** 2 - y[seen] ** 2)])
    first, second = convex_pieces(points)[:2]
    assert sorted(round(float((points[rows, 0] > 0).mean()), 1) for rows in (first, second)) == [0, 1]


@pytest.mark.parametrize("widest", [60.0, None])
def test_a_bin_is_split_into_its_objects(tmp_path, widest):
    names = ["gear", "washer", "bolt_m16", "tee", "pulley"]
    shown = write_scene(tmp_path / "bin.png", names)
    points = read_cloud(tmp_path / "bin.png")
    columns, rows = (points[:, :2] / points[:, 2:] * rays.FOCAL + rays.CENTRE).round().astype(int).T
    pieces = split_scene(points, widest)
    for number in range(len(names)):
        own = [piece for piece in pieces if (shown[rows, columns][piece] == number).mean() > 0.95]
        assert 1 <= len(own) <= 2 and overlap(np.concatenate(own), shown[rows, columns] == number) > 0.8
    assert all(shown[rows, columns][piece].max() >= 0 for piece in pieces)


def test_a_plane_through_several_objects_is_no_background(tmp_path):
    names = ["channel", "plate", "gear", "arm_right", "brick", "bracket", "washer", "pulley", "flange", "stairs"]
    for seed in range(4):
        shown = write_scene(tmp_path / "bin.png", names, seed)
        assert sum(map(len, split_scene(read_cloud(tmp_path / "bin.png"), 60.0))) > 0.85 * (shown >= 0).sum()


def test_look_alikes_are_found_however_they_lie_but_not_sizes_or_mirror_images():
    def cloud(mesh, seed):
        turned = Rotation.random(rng=seed).apply(np.array(mesh.vertices))
        return Preparation(POINTS, unit="mm").of_shape(Shape(turned, np.array(mesh.faces)), "z").cloud

    meshes = [PARTS[name] for name in ("bolt_m10", "bolt_m16", "arm_left", "arm_right", "tee")]
    meshes += [PARTS["bolt_m10"].copy().apply_scale([1, 1, 1.02]), PARTS["tee"]]
    found = look_alikes(np.stack([cloud(mesh, seed) for seed, mesh in enumerate(meshes)]))
    assert [pair[:2] for pair in found] == [(0, 5), (4, 6)]
