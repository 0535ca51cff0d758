import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from pointdg.data.readers import read_cloud
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError
from tests.data.readers.files import FAR, POINTS, PYRAMID, REPOSITORY, area, refusal, write

WRITERS = {
    "rows.npy": lambda path: np.save(path, np.hstack([FAR, FAR])),
    "columns.npy": lambda path: np.save(path, np.hstack([FAR, FAR]).T),
    "batch.npy": lambda path: np.save(path, FAR[None]),
    "fields.npy": lambda path: np.save(path, np.rec.fromarrays(FAR.T[::-1], names="z,y,x")),
    "points.npz": lambda path: np.savez(path, normals=FAR * 0, points=FAR),
    "axes.npz": lambda path: np.savez(path, **dict(zip("xyz", FAR.T, strict=True))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_arrays_read_exactly_and_truncated_ones_not_at_all(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert np.array_equal(read_cloud(path), FAR)
    assert np.array_equal(read_cloud(path, columns=["px", "py", "pz"]), FAR)
    whole = path.read_bytes()
    for share in (0.05, 0.5, 0.9):
        assert "truncated" in refusal(write(path, whole[: int(share * len(whole))]))


def test_fields_of_other_names_are_named(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays(POINTS.T, names="u,v,w"))
    assert refusal(tmp_path / "a.npy").endswith("--columns u,v,w")
    assert np.array_equal(read_cloud(tmp_path / "a.npy", columns=["v", "u", "w"]), POINTS[:, [1, 0, 2]])


def test_an_archive_may_hold_a_mesh(tmp_path):
    np.savez(tmp_path / "a.npz", vertices=PYRAMID[:3], faces=[[0, 1, 2]])
    assert area(tmp_path / "a.npz") == 2


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((24, 32, 3), "organised"), ((24, 32, 1), "depth image"), ((6, 12), "a point a column"), ((40, 2), "N × 3")],
)
def test_arrays_of_other_shapes_are_refused(tmp_path, shape, cause):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).random(shape))
    assert cause in refusal(tmp_path / "a.npy")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_loaded(tmp_path):
    marker = Marker(tmp_path / "loaded")
    np.save(tmp_path / "a.npy", np.array([marker]))
    np.savez(tmp_path / "a.npz", points=np.array([marker]))
    write(tmp_path / "b.npy", pickle.dumps(marker))
    for name in ("a.npy", "a.npz", "b.npy"):
        assert "never loaded" in refusal(tmp_path / name)
    assert not marker.path.exists()


def save_stack(path, data):
    with h5py.File(path, "w") as file:
        file["data"] = data
    return path


def test_a_stack_is_read_without_taking_a_lock(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    path = save_stack(tmp_path / "a.h5", [FAR])
    with path.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        with Stack(path) as stack:
            assert np.array_equal(stack.cloud(0), FAR)


def test_stacks_of_named_fields_and_of_organised_clouds_are_treated_like_arrays(tmp_path):
    fields = np.rec.fromarrays(POINTS.T, names="x,y,z")
    for count, data in ((1, fields), (2, np.stack([fields, fields]))):
        with Stack(save_stack(tmp_path / "a.h5", data)) as stack:
            assert stack.rows == count and np.array_equal(stack.cloud(count - 1), POINTS)
    with (
        Stack(save_stack(tmp_path / "a.h5", np.ones((2, 4, 5, 3)))) as stack,
        pytest.raises(UserError, match="organised"),
    ):
        stack.cloud(0)


def test_reading_an_array_imports_no_other_library(tmp_path):
    np.save(tmp_path / "a.npy", POINTS)
    libraries = {"torch", "h5py", "trimesh", "laspy", "lzf", "mapbox_earcut", "cascadio", "pye57", "rich"}
    script = (
        "import sys; from pointdg.data.readers import read_cloud; read_cloud(sys.argv[1]);"
        f"print(*{libraries} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npy"], cwd=REPOSITORY)
    assert printed.split() == []


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i2"])
def test_files_that_share_a_header_keep_their_own_points(tmp_path, dtype, order):
    for seed in range(2):
        points = np.asarray(100 * np.random.default_rng(seed).normal(size=(40, 3)), dtype, order)
        np.save(tmp_path / "cloud.npy", points)
        assert np.array_equal(read_cloud(tmp_path / "cloud.npy"), points)
