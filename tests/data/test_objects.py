import numpy as np
import trimesh

from pointdg.data.copies import same_objects
from pointdg.data.objects import find_files
from pointdg.data.prepare import Preparation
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


def test_a_meshs_sample_does_not_depend_on_the_order_of_faces_or_corners():
    shuffled = np.roll(np.random.default_rng(0).permutation(BOX.faces), 1, axis=1)
    assert np.allclose(sample_surface(BOX.vertices, shuffled, 100), sample_surface(BOX.vertices, BOX.faces, 100))


def test_copies_are_known_in_any_format_unit_and_triangulation(tmp_path):
    cloud = np.random.default_rng(0).normal(size=(500, 3))
    np.save(tmp_path / "a.npy", cloud)
    np.savetxt(tmp_path / "b.xyz", 25.4 * cloud[::-1] + 100, fmt="%.3f")
    np.save(tmp_path / "c.npy", np.random.default_rng(1).normal(size=(500, 3)))
    BOX.export(tmp_path / "d.stl")
    BOX.subdivide().apply_scale(1000).export(tmp_path / "e.obj")
    BOX.copy().apply_scale([1, 1, 1.01]).export(tmp_path / "f.stl")
    files = find_files(tmp_path)
    signatures = np.float32([Preparation(32).of_file(path, "z").signature for path in files])
    assert same_objects([[path.name] for path in files], signatures).tolist() == [0, 0, 2, 3, 3, 5]
