import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from pointdg.data.objects import find_files, load_objects
from pointdg.data.prepare import prepare
from pointdg.data.readers import read_cloud
from pointdg.data.readers.shape import MAX_FILE_BYTES
from pointdg.data.surface import sample_surface
from pointdg.errors import UserError

REPOSITORY = Path(__file__).parents[2]
POINTS = np.random.default_rng(0).uniform(-2, 2, (40, 3)).round(4)
FAR = POINTS + np.array([500_000, 5_400_000, 300])
BOX = trimesh.creation.box([1, 2, 3]).apply_translation([4, 5, 6])


def rows(template, points=POINTS):
    return "".join(template.format(*point, i=index) + "\n" for index, point in enumerate(points))


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path, up="z"):
    [(_, cloud)] = load_objects(path, 128, up)
    return cloud


TABLES = {
    "spaces": rows("  {}   {} {} "),
    "colours": rows("{} {} {} 255 0 12"),
    "count line": "40\n" + rows("{} {} {} -1200 1 2 3"),
    "two scans": "10\n" + rows("{} {} {}", POINTS[:10]) + "30\n" + rows("{} {} {}", POINTS[10:]),
    "title and CRLF": ("Scan 3 of 7, room 12\n\nx,y,z\n" + rows("{}, {}, {}")).replace("\n", "\r\n"),
    "decimal commas": "X;Y;Z\n" + rows("{};{};{}").replace(".", ",") + ";;\n",
    "decimal commas and spaces": rows("{} {} {}").replace(".", ","),
    "quoted": rows('"{}","{}","{}"').replace(".", ","),
    "reordered": "id,nx,Z (m),X (m),Y (m)\n" + rows("7,0.5,{2},{0},{1}"),
    "commented header": "# r z y x\n" + rows("1 {2} {1} {0}"),
    "CloudCompare": "//X Y Z R G B\n40\n" + rows("{} {} {} 1 2 3"),
    "index": ",0,1,2\n" + rows("{i},{},{},{}"),
    "numbered rows": rows("{i},{},{},{}"),
    "named rows": rows("P{i},{},{},{},wall"),
    "holes": "x,y,z,i\nnan,nan,nan,0\n,,,0\n" + rows("{},{},{},1"),
    "hole first": ",1,2,3,4\n" + rows("{},{},{},3,4"),
    "empty column": rows("{},,{},{}"),
    "trailing tabs": rows("{}\t{}\t{}\t").rstrip(),
    "UTF-16": ("x\ty\tz\n" + rows("{}\t{}\t{}")).encode("utf-16"),
    "BOM": rows("{},{},{}").encode("utf-8-sig"),
    "Windows-1252": ("x;y;z;Intensität\n" + rows("{};{};{};1")).encode("cp1252"),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_as_people_save_them(tmp_path, form):
    points = read_cloud(write(tmp_path / "cloud.CSV", TABLES[form]))
    assert np.array_equal(points[np.isfinite(points).all(axis=1)], POINTS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", "", "empty"),
        ("a.txt", "Scanned on Monday\n", "no rows"),
        ("a.xyz", rows("{} {} {}") + "1.5 2", "line 41.*truncated"),
        ("a.pts", "50\n" + rows("{} {} {}"), "declares 50 points but holds 40"),
        ("a.csv", rows("{},{},{}") + "1,2,3 m\n", "line 41: '3 m'"),
        ("a.csv", "1.5,2.5,oops\n" + rows("{},{},{}"), "line 1"),
        ("a.csv", "x,y,z\n" + rows("{},{},{}").replace(".", ","), "decimal marks"),
        ("a.csv", "1,200;5;7\n900;2,400;3\n", "decimals or thousands"),
        ("a.csv", "1,200;5.5;7\n900;2;3\n", "both"),
        ("a.csv", "lat,lon,height\n" + rows("{},{},{}"), "projected"),
        ("a.csv", "x,y,intensity\n" + rows("{},{},{}"), "only two"),
        ("a.csv", rows("{i}0,{},{},{}"), "point number"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n", "no surface area"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "truncated"),
        ("a.step", "ISO-10303-21;", "Convert it"),
    ],
)
def test_bad_or_ambiguous_text_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        load(write(tmp_path / name, content))


def save_las(path, points):
    las = laspy.create(point_format=3)
    las.header.offsets, las.header.scales = points.min(axis=0).round(), [1e-4] * 3
    las.x, las.y, las.z = points.T
    las.write(path)


def save_pcd(encoding):
    def save(path, points):
        table = np.column_stack([np.ones(len(points)), points])
        PointCloud.from_points(table, ("intensity", "x", "y", "z"), [np.float64] * 4).save(path, encoding)

    return save


def save_ply(path, points):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    write(path, f"ply\nformat ascii 1.0\nelement vertex 40\n{properties}end_header\n" + rows("{} {} {}", points))


def save_h5(path, points):
    with h5py.File(path, "w") as file:
        file["data"] = points[None]


CLOUD_WRITERS = {
    "grouped.csv": lambda path, points: write(path, rows("{:,};{:,};{:,}", points)),
    "rows.npy": lambda path, points: np.save(path, np.hstack([points, points])),
    "columns.npy": lambda path, points: np.save(path, points.T),
    "fields.npy": lambda path, points: np.save(path, np.rec.fromarrays(points.T[::-1], names="z,y,x")),
    "a.npz": lambda path, points: np.savez(path, normals=points * 0, points=points),
    "a.las": save_las,
    "a.laz": save_las,
    "a.ply": save_ply,
    "a.h5": save_h5,
    **{f"{kind}.pcd": save_pcd(Encoding(kind)) for kind in ("ascii", "binary", "binary_compressed")},
}


@pytest.mark.parametrize("name", CLOUD_WRITERS)
def test_georeferenced_clouds_read_exactly_and_truncated_ones_not_at_all(tmp_path, name):
    path = tmp_path / name
    CLOUD_WRITERS[name](path, FAR)
    assert np.allclose(load(path), prepare(POINTS, 128), atol=1e-6)
    whole = path.read_bytes()
    for share in () if name == "grouped.csv" else (0.05, 0.5, 0.9):
        with pytest.raises(UserError, match=name):
            load(write(path, whole[: int(share * len(whole))]))


MESH_FORMS = {
    "off": ("off", {}),
    "obj": ("obj", {"include_normals": True}),
    "stl": ("stl", {}),
    "ascii stl": ("stl_ascii", {}),
    "ply": ("ply", {}),
    "ascii ply": ("ply", {"encoding": "ascii"}),
    "glb": ("glb", {}),
}


@pytest.mark.parametrize("form", MESH_FORMS)
def test_a_mesh_gives_the_same_cloud_in_every_format(tmp_path, form):
    kind, options = MESH_FORMS[form]
    whole = BOX.export(file_type=kind, **options)
    path = write(tmp_path / f"box.{kind[:3].upper()}", whole)
    assert np.allclose(load(path), prepare(sample_surface(BOX.vertices, BOX.faces, 128), 128), atol=1e-5)
    for share in () if form == "obj" else (0.05, 0.5, 0.9):
        with pytest.raises(UserError, match="box"):
            load(write(path, whole[: int(share * len(whole))]))


def test_real_meshes_survive_conversion(tmp_path):
    originals = sorted((REPOSITORY.parent / "shared/data/meshes").glob("*.off"))
    if not originals:
        pytest.skip("needs the sample meshes")
    for original in originals:
        mesh = trimesh.load_mesh(original)
        for kind in ("obj", "stl", "ply", "glb"):
            mesh.export(tmp_path / f"mesh.{kind}")
            assert np.allclose(load(tmp_path / f"mesh.{kind}"), load(original), atol=1e-4)


def test_meshes_are_sampled_by_area():
    points = sample_surface(BOX.vertices, BOX.faces, 2200) - [4, 5, 6]
    on_face = np.isclose(np.abs(points), [0.5, 1, 1.5])
    assert on_face.any(axis=1).all() and (np.abs(points) < [0.501, 1.001, 1.501]).all()
    assert np.allclose(on_face.sum(axis=0), [1200, 600, 400], atol=5)


def test_glued_off_header_comments_quads_and_relative_obj_indices(tmp_path):
    off = "OFF7 2 0\n0 0 0\n1 0 0 # corner\n1 1 0\n0 1 0\n0 0 1\n1 0 1\n0 1 1\n4 0 1 2 3\n3 4 5 6\n"
    obj = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf -4 -3 -2 -1\nv 0 0 1\nv 1 0 1\nv 0 1 1\nf -3/1 -2/1 -1/1\n"
    for path in (write(tmp_path / "a.off", off), write(tmp_path / "a.obj", obj)):
        heights = read_cloud(path, 300)[:, 2]
        assert abs(np.sum(heights == 0) - 200) <= 2 and abs(np.sum(heights == 1) - 100) <= 2


def test_glb_is_y_up_unless_a_converter_copied_it(tmp_path):
    to_y_up = trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0])
    scene = trimesh.Scene()
    scene.add_geometry(BOX, transform=to_y_up)
    upright = load(write(tmp_path / "a.stl", BOX.export(file_type="stl")))
    copied = write(tmp_path / "copied.glb", scene.export(file_type="glb"))
    assert np.allclose(load(copied, "y"), upright, atol=1e-5)
    assert not np.allclose(load(copied, "z"), upright, atol=0.1)
    exported = scene.export(
        file_type="glb", tree_postprocessor=lambda tree: tree["asset"].update(generator="Blender I/O")
    )
    for up in "yz":
        assert np.allclose(load(write(tmp_path / "exported.glb", exported), up), upright, atol=1e-5)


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
        with pytest.raises(UserError, match="never loaded"):
            load(tmp_path / name)
    assert not marker.path.exists()


def test_limits_are_checked_before_reading(tmp_path):
    with (tmp_path / "a.xyz").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    write(tmp_path / "a.ply", "ply\nformat binary_little_endian 1.0\nelement vertex 30000000\nend_header\n")
    for name in ("a.xyz", "a.ply"):
        with pytest.raises(UserError, match="over the limit"):
            load(tmp_path / name)


def test_find_files_leaves_out_strays_and_link_circles(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/circle").symlink_to(tmp_path)
    for name in ("b.STL", "sub/a.xyz", ".DS_Store", "._b.STL", "Thumbs.db", "README.txt", "b.mtl"):
        (tmp_path / name).touch()
    assert find_files(tmp_path) == [tmp_path / "b.STL", tmp_path / "sub/a.xyz"]


def test_reading_an_array_imports_no_other_library(tmp_path):
    np.save(tmp_path / "a.npy", POINTS)
    script = (
        "import sys; from pointdg.data.objects import load_objects; load_objects(sys.argv[1], 8);"
        "print(*{'torch', 'h5py', 'trimesh', 'laspy', 'pypcd4', 'rich'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.npy"], cwd=REPOSITORY)
    assert printed.split() == []
