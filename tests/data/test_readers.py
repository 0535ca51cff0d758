import numpy as np
import trimesh

from pointdg.data.objects import find_files
from pointdg.data.surface import sample_surface

BOX = trimesh.creation.box([1, 2, 3]).apply_translation([4, 5, 6])


def test_meshes_are_sampled_by_area():
    points = sample_surface(BOX.vertices, BOX.faces, 2200) - [4, 5, 6]
    on_face = np.isclose(np.abs(points), [0.5, 1, 1.5])
    assert on_face.any(axis=1).all() and (np.abs(points) < [0.501, 1.001, 1.501]).all()
    assert np.allclose(on_face.sum(axis=0), [1200, 600, 400], atol=5)


def test_find_files_leaves_out_strays_and_link_circles(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/circle").symlink_to(tmp_path)
    for name in ("b.STL", "sub/a.xyz", ".DS_Store", "._b.STL", "Thumbs.db", "README.txt", "b.mtl"):
        (tmp_path / name).touch()
    assert find_files(tmp_path) == [tmp_path / "b.STL", tmp_path / "sub/a.xyz"]
