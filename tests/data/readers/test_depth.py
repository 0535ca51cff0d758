"""Depth images, organised clouds, and the units that files name."""

import json

import numpy as np
import pytest
from PIL import Image

from pointdg.data.objects import find_files
from pointdg.data.readers import read_cloud, read_shape
from pointdg.errors import UserError

FX, FY, CX, CY = 50.0, 55.0, 19.5, 14.0
PLAIN = {"fx": FX, "fy": FY, "cx": CX, "cy": CY}
ROWS, COLUMNS = np.mgrid[:30, :40]
DEPTHS = ((500 + 3 * ROWS + COLUMNS) * (ROWS > 1)).astype(np.uint16)
GRID = np.stack([(COLUMNS - CX) / FX * DEPTHS, (ROWS - CY) / FY * DEPTHS, DEPTHS], axis=2)


@pytest.fixture
def image(tmp_path):
    Image.fromarray(DEPTHS).save(tmp_path / "0007_depth.png")
    return tmp_path / "0007_depth.png"


@pytest.mark.parametrize(
    "name, camera, step",
    [
        ("0007.json", PLAIN, 1),
        ("camera.json", {"fx": FX, "fy": FY, "ppx": CX, "ppy": CY, "depth_scale": 0.00025}, 0.25),
        ("intrinsics.json", {"width": 40, "height": 30, "intrinsic_matrix": [FX, 0, 0, 0, FY, 0, CX, CY, 1]}, 1),
        ("scene_camera.json", {"7": {"cam_K": [FX, 0, CX, 0, FY, CY, 0, 0, 1], "depth_scale": 0.1}}, 0.1),
        ("cameras.json", {"0007": {"K": [[FX, 0, CX], [0, FY, CY], [0, 0, 1]], "units_per_metre": 5000}}, 0.2),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_form_of_camera_gives_millimetres(image, name, camera, step, encoding):
    image.with_name(name).write_text(json.dumps(camera), encoding)
    assert read_cloud(image) == pytest.approx(step * GRID[DEPTHS > 0], rel=1e-5)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_a_mask_beside_it_picks_the_pixels(image, mode):
    image.with_name("camera.json").write_text(json.dumps(PLAIN))
    Image.fromarray(np.uint8(255) * (COLUMNS > 25)).convert(mode).save(image.with_name("0007_mask.png"))
    assert read_cloud(image) == pytest.approx(GRID[(DEPTHS > 0) & (COLUMNS > 25)], rel=1e-5)
    assert find_files(image.parent) == [image]


@pytest.mark.parametrize(
    "camera, cause",
    [
        (None, "needs its camera"),
        ({"fx": FX}, "must give numbers"),
        (PLAIN | {"width": 80, "height": 60}, "another size"),
    ],
)
def test_a_missing_or_wrong_camera_is_named(image, camera, cause):
    if camera:
        image.with_name("camera.json").write_text(json.dumps(camera))
    with pytest.raises(UserError, match=f"0007_depth.png.*{cause}"):
        read_cloud(image)


def test_a_picture_is_no_depth_image(tmp_path):
    Image.fromarray(DEPTHS.astype(np.uint8)).save(tmp_path / "a.png")
    (tmp_path / "camera.json").write_text(json.dumps(PLAIN))
    assert find_files(tmp_path) == []
    with pytest.raises(UserError, match="no 16-bit depth image"):
        read_cloud(tmp_path / "a.png")


def test_an_organised_cloud_is_one_object_and_a_stack_is_not(tmp_path):
    np.save(tmp_path / "grid.npy", GRID)
    assert np.array_equal(read_cloud(tmp_path / "grid.npy"), GRID.reshape(-1, 3))
    np.save(tmp_path / "stack.npy", np.random.default_rng(0).normal(size=GRID.shape))
    with pytest.raises(UserError, match="could be many objects"):
        read_cloud(tmp_path / "stack.npy")


@pytest.mark.parametrize("header, unit", [("X (m),Y (m),Z (m)", "m"), ("x_mm,y_mm,z_mm", "mm"), ("x,y,z", None)])
def test_a_header_may_name_the_unit(tmp_path, header, unit):
    np.savetxt(tmp_path / "a.csv", GRID[5] + 0.1, delimiter=",", header=header, comments="")
    assert read_shape(tmp_path / "a.csv").unit == unit
