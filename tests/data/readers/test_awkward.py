"""Files in the forms that common tools save, kept beside the repository."""

import numpy as np
import pytest

from pointdg.data.readers import read_cloud
from tests.data.readers.files import PYRAMID_AREA, REPOSITORY, area, refusal

FOLDER = REPOSITORY.parent / "shared/data/awkward"
CLOUDS = [
    "3xN_small.npy",
    "count_zero.pcd",
    "faro_row_col.xyz",
    "header_location.csv",
    "header_px.csv",
    "header_two_word_name.txt",
    "header_xmm.csv",
    "pandas_shuffled.csv",
    "pcl_camera_binary.ply",
    "r_write_table.csv",
    "uppercase_xyz.ply",
    "veloview.csv",
    "version_5.pcd",
]
PYRAMIDS = [
    "end_space_solid.stl",
    "mixed_binary.ply",
    "nan_normal.stl",
    "trailing_newline_binary.ply",
    "two_corner_face.obj",
]
AREAS = {"concave.obj": 28, "concave.off": 28, "gpu_instancing.glb": 6, "sparse.glb": 8, "tristrips.ply": 4}
CAUSES = {
    "depth_24x32.csv": "depth image",
    "error_cell_first_row.csv": "line 2: '#DIV/0!'",
    "nurbs_only.obj": "NURBS",
    "pose_4x4.txt": "pose",
    "ptx_as.pts": "PTX",
    "splat_compressed.ply": "Gaussian splat",
}


@pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the awkward files")
def test_each_file_gives_its_right_result_quietly(capfd):
    for name in CLOUDS:
        assert np.allclose(read_cloud(FOLDER / name), np.loadtxt(FOLDER / "expected_points.txt")), name
    for name, expected in (AREAS | dict.fromkeys(PYRAMIDS, PYRAMID_AREA)).items():
        assert area(FOLDER / name) == pytest.approx(expected), name
    for name, cause in CAUSES.items():
        assert cause in refusal(FOLDER / name), name
    for name in ("degrees.las", "pointwise.laz"):
        cube = read_cloud(FOLDER / name)
        assert len(cube) == 200 and np.allclose(np.ptp(cube, axis=0), 2, atol=0.05), name
    assert read_cloud(FOLDER / "total_row.csv").tolist() == [[1, 0, 0], [0, 2, 0], [0, 0, 3], [1, 2, 3]]
    assert capfd.readouterr() == ("", "")
