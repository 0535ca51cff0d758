"""Numbers without a header are judged alike in text, in NPY and in HDF5."""

import h5py
import numpy as np
import pytest

from pointdg.data.readers import read_cloud
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError
from tests.data.readers.files import FAR, NORMALS, POINTS, random_rotation

RANDOM = np.random.default_rng(1)
INDEX = np.arange(40)
SORTED = POINTS[POINTS[:, 0].argsort()]
MILLIMETRES = (POINTS * 1000).round()
VOXELS = np.argwhere(RANDOM.random((5, 5, 5)) < 0.4)
HEIGHT_MAP = np.column_stack([INDEX // 8, INDEX % 8, POINTS[:, 2]])
COLOURS = RANDOM.integers(0, 256, (40, 3))
POSES = np.array([np.block([[random_rotation(RANDOM), point[:, None]], [0, 0, 0, 1]]) for point in POINTS])


@pytest.fixture(params=["txt", "npy", "h5", "stacked h5"])
def read(request, tmp_path):
    def saved_and_read(table, columns=None):
        path = tmp_path / f"a.{request.param.split()[-1]}"
        if path.suffix != ".h5":
            (np.save if path.suffix == ".npy" else np.savetxt)(path, table)
            return read_cloud(path, columns=columns)
        with h5py.File(path, "w") as file:
            file["data"] = table if request.param == "h5" else [table, table]
        with Stack(path) as stack:
            return stack.cloud(stack.rows - 1, columns)

    return saved_and_read


CLOUDS = {
    "intensity": ([], POINTS, [RANDOM.random(40)]),
    "many features": ([], np.tile(POINTS, (10, 1)), [RANDOM.random((400, 29))]),
    "georeferenced": ([], FAR, [RANDOM.random(40)]),
    "sorted, with normals": ([], SORTED, [NORMALS]),
    "sorted, with colours": ([], SORTED, [COLOURS]),
    "sorted, with colours up to 1": ([], SORTED, [COLOURS / 255]),
    "sorted, with a label": ([], SORTED, [INDEX % 3]),
    "whole millimetres, with normals": ([], MILLIMETRES, [NORMALS]),
    "whole millimetres, with intensity": ([], MILLIMETRES, [COLOURS[:, 0]]),
    "voxels with a label": ([], VOXELS, [VOXELS.sum(axis=1) % 2]),
    "height map with normals": ([], HEIGHT_MAP, [NORMALS]),
    "height map with colours": ([], HEIGHT_MAP, [COLOURS]),
    "holes first": ([], np.vstack([np.zeros((100, 3)), POINTS]), [RANDOM.random(140)]),
    "index": ([INDEX + 1], POINTS, [NORMALS]),
    "index before whole millimetres": ([RANDOM.permutation(40)], MILLIMETRES, []),
    "row and column": ([INDEX // 8, INDEX % 8], POINTS, [COLOURS]),
}


@pytest.mark.parametrize("form", CLOUDS)
def test_the_coordinates_are_found_among_other_columns(read, form):
    before, points, after = CLOUDS[form]
    assert np.array_equal(read(np.column_stack([*before, points, *after])), points)


@pytest.mark.parametrize("count", [5, 12, 16, 17, 40])
def test_three_rows_hold_a_point_a_column(read, count):
    assert np.array_equal(read(POINTS[:count].T), POINTS[:count])


@pytest.mark.parametrize(
    ("leading", "points"),
    [([INDEX / 10], POINTS), ([INDEX * 3], MILLIMETRES), ([INDEX // 8, INDEX % 8], MILLIMETRES)],
    ids=["time", "ticks", "row and column"],
)
def test_leading_columns_that_could_be_coordinates_need_numbers(read, leading, points):
    table, columns = np.column_stack([*leading, points]), [len(leading) + axis for axis in (1, 2, 3)]
    with pytest.raises(UserError, match="--columns {},{},{}$".format(*columns)):
        read(table)
    assert np.array_equal(read(table, columns), points)


@pytest.mark.parametrize(
    "table",
    [
        POSES[0],
        POSES[0].T,
        POSES[0, :3],
        np.array([[525, 0, 320], [0, 525, 240], [0, 0, 1]]),
        POSES.reshape(-1, 4),
        POSES.reshape(-1, 16),
        POSES[:, :3].reshape(-1, 12),
    ],
    ids=lambda table: str(table.shape),
)
@pytest.mark.parametrize("columns", [None, [1, 2, 3]])
def test_poses_and_intrinsics_are_no_clouds(read, table, columns):
    with pytest.raises(UserError, match=r"pose.*not a cloud"):
        read(table, columns)


@pytest.mark.parametrize("shape", [(8, 8), (24, 32), (32, 24), (64, 64), (16, 256), (120, 160), (160, 120)])
def test_depth_images_are_no_clouds(read, shape):
    with pytest.raises(UserError, match="depth image"):
        read(np.random.default_rng(0).integers(500, 900, shape))
