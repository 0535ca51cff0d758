import struct

import numpy as np
import pytest
import trimesh

from pointdg.data.readers import MAX_FILE_BYTES, read_cloud
from tests.data.readers.files import (
    FAR,
    POINTS,
    PYRAMID,
    PYRAMID_AREA,
    PYRAMID_FACES,
    REPOSITORY,
    area,
    random_rotation,
    refusal,
    rows,
    triangles,
    write,
)

BOX = trimesh.creation.box([1, 2, 3]).apply_translation([4, 5, 6])
XYZ = "".join(f"property double {axis}\n" for axis in "xyz")
INDICES = "property list uchar int vertex_indices\n"


def ply(form, elements, body):
    return f"ply\nformat {form} 1.0\n{elements}end_header\n".encode() + (body.encode() if form == "ascii" else body)


def counted(faces):
    return "".join(f"{len(face)} {' '.join(map(str, face))}\n" for face in faces)


def obj(vertices, faces):
    return rows("v {} {} {}", vertices) + "".join(f"f {' '.join(str(i + 1) for i in face)}\n" for face in faces)


def off(vertices, faces):
    return f"OFF\n{len(vertices)} {len(faces)} 0\n" + rows("{} {} {}", vertices) + counted(faces)


def mesh_ply(form):
    def content(vertices, faces):
        elements = f"element vertex {len(vertices)}\n{XYZ}element face {len(faces)}\n{INDICES}"
        if form == "ascii":
            return ply(form, elements, rows("{} {} {}", vertices) + counted(faces))
        order = ">" if "big" in form else "<"
        packed = b"".join(struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
        return ply(form, elements, vertices.astype(f"{order}f8").tobytes() + packed)

    return content


POLYGON_FORMS = {
    "a.obj": obj,
    "a.off": off,
    **{f"{form}.ply": mesh_ply(form) for form in ("ascii", "binary_little_endian", "binary_big_endian")},
}
U = np.array([[0, 0], [10, 0], [10, 10], [9, 10], [9, 1], [1, 1], [1, 10], [0, 10]], float)
DART = np.array([[0, 0], [2, 1], [4, 0], [2, 4]], float)
# A square with a square hole, joined to it by a cut.
FRAME = np.array([[0, 0], [4, 0], [4, 4], [0, 4], [0, 0], [1, 1], [1, 3], [3, 3], [3, 1], [1, 1]], float)


def star(random):
    corners = random.integers(4, 13)
    angles = (np.arange(corners) + random.uniform(0, 0.9, corners)) * 2 * np.pi / corners
    return random.uniform(0.2, 3, (corners, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("name", POLYGON_FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_polygons_keep_their_area_in_any_plane_from_any_corner(tmp_path, name, seed):
    random = np.random.default_rng(seed)
    outlines = [U, DART, FRAME] * 8 + [star(random) for _ in range(30)]
    vertices, faces, expected = [], [], 0
    for number, outline in enumerate(outlines):
        rotation = random_rotation(random) if seed else np.roll(np.eye(3), number // 3, axis=0)
        corners = np.roll(np.arange(len(outline)), number // 3)[:: random.choice([-1, 1])]
        faces.append((len(vertices) + corners).tolist())
        vertices += list(outline @ rotation[:2] + FAR[0])
        (x, y), (next_x, next_y) = outline.T, np.roll(outline, -1, axis=0).T
        expected += abs(x @ next_y - y @ next_x) / 2
    assert area(write(tmp_path / name, POLYGON_FORMS[name](np.array(vertices), faces))) == pytest.approx(expected)


@pytest.mark.parametrize("name", POLYGON_FORMS)
def test_a_face_of_two_corners_is_skipped_and_a_missing_vertex_refused(tmp_path, name):
    path = write(tmp_path / name, POLYGON_FORMS[name](PYRAMID, [*PYRAMID_FACES, [0, 1]]))
    assert area(path) == pytest.approx(PYRAMID_AREA)
    for face in ([0, 1, 5], [0, 1, 2, -1]):
        assert "vertex that is not there" in refusal(write(path, POLYGON_FORMS[name](PYRAMID, [face])))


@pytest.mark.parametrize("name", POLYGON_FORMS)
def test_vertices_without_faces_are_a_cloud(tmp_path, name):
    assert np.array_equal(read_cloud(write(tmp_path / name, POLYGON_FORMS[name](FAR, [])), columns=[3, 2, 1]), FAR)


@pytest.mark.parametrize("name", [name for name in POLYGON_FORMS if name != "a.obj"])
def test_a_mesh_cut_anywhere_is_refused(tmp_path, name):
    whole = write(tmp_path / name, POLYGON_FORMS[name](PYRAMID, PYRAMID_FACES)).read_bytes()
    for length in range(1, len(whole) - 1):
        assert "Export it again" in refusal(write(tmp_path / name, whole[:length]))


EXPORTS = {
    "off": ("off", {}),
    "obj": ("obj", {"include_normals": True}),
    "stl": ("stl", {}),
    "ascii stl": ("stl_ascii", {}),
    "ply": ("ply", {"vertex_normal": True}),
    "ascii ply": ("ply", {"encoding": "ascii"}),
    "glb": ("glb", {}),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_a_mesh_has_the_same_triangles_in_every_format(tmp_path, form):
    kind, options = EXPORTS[form]
    whole = BOX.export(file_type=kind, **options)
    path = write(tmp_path / f"box.{kind[:3].upper()}", whole)
    assert np.array_equal(triangles(path), BOX.triangles)
    for share in () if form == "obj" else (0.05, 0.5, 0.9):
        assert "Export it again" in refusal(write(path, whole[: int(share * len(whole))]))


def test_real_meshes_survive_conversion(tmp_path):
    originals = sorted((REPOSITORY.parent / "shared/data/meshes").glob("*.off"))
    if not originals:
        pytest.skip("needs the sample meshes")
    for original in originals:
        mesh = trimesh.load_mesh(original, process=False)
        for kind in ("obj", "stl", "ply", "glb"):
            mesh.export(tmp_path / f"mesh.{kind}")
            assert np.allclose(triangles(tmp_path / f"mesh.{kind}"), triangles(original), atol=1e-4)


BOX_STL = BOX.export(file_type="stl_ascii")
COLOURED_CORNERS = "".join(f"{x} {y} {z} 255 0 0 # corner\n" for x, y, z in PYRAMID)
PYRAMID_BYTES = PYRAMID.astype("<f8").tobytes()
MESHES = {
    "glued.off": (
        "COFF5 5 0\n\n" + COLOURED_CORNERS + counted(PYRAMID_FACES).replace("\n", " 0.5 0 1\n"),
        PYRAMID_AREA,
    ),
    "relative.obj": (
        "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf -4 -3 -2 -1\nv 0 0 1\nv 4 0 1\nv 0 4 1\nf 5/1 -2/1 -1/1\nv 9 9 9",
        9,
    ),
    "untidy.obj": (
        "mtllib a.mtl\r\n v\t0 0 0 1 0 0\r\nvn 0 0 1\r\nv 2 0 0\r\nv 0 2 0\r\nf 1//1 \\\r\n2//1 3//1 # a",
        2,
    ),
    "spaced end.stl": (BOX_STL.replace("endsolid", "end solid"), 22),
    "two solids.stl": (BOX_STL.upper() + "\n" + BOX_STL, 44),
    "nan normals.stl": (BOX_STL.replace("normal 0.0", "normal -1.#IND00"), 22),
    "binary solid.stl": (b"solid" + BOX.export(file_type="stl")[5:] + b"\r\n", 22),
    "newline.ply": (mesh_ply("binary_little_endian")(PYRAMID, PYRAMID_FACES) + b"\n", PYRAMID_AREA),
    "strips.ply": (
        ply(
            "ascii",
            f"element vertex 5\n{XYZ}element tristrips 1\n{INDICES}",
            rows("{} {} {}", PYRAMID) + "8 0 1 3 2 -1 0 1 4\n",
        ),
        4 + 2**0.5,
    ),
    "lists first.ply": (
        ply(
            "ascii",
            f"element vertex 5\n{XYZ}element face 2\nproperty list uchar float uv\nproperty int id\n{INDICES}",
            rows("{} {} {}", PYRAMID) + "2 0.5 0.5 7 3 0 1 2\n0 7 4 0 1 2 3\n",
        ),
        6,
    ),
    "textured.ply": (
        ply(
            "binary_little_endian",
            f"element vertex 5\n{XYZ}element face 2\nproperty list uint8 int32 vertex_index\n"
            "property list uchar float uv\nproperty uchar red\n",
            PYRAMID_BYTES
            + struct.pack("<B4iB2fB", 4, 0, 1, 2, 3, 2, 0, 0, 9)
            + struct.pack("<B3iBB", 3, 0, 1, 2, 0, 9),
        ),
        6,
    ),
}


@pytest.mark.parametrize("name", MESHES)
def test_meshes_as_tools_save_them(tmp_path, capfd, name):
    content, expected = MESHES[name]
    assert area(write(tmp_path / name, content)) == pytest.approx(expected)
    assert capfd.readouterr() == ("", "")


CLOUDS = {
    "floats in text": ply("ascii", "element vertex 40\n" + XYZ.replace("double", "float"), rows("{} {} {}", FAR)),
    "capitals": ply(
        "ascii", "element vertex 40\nproperty float Z\nproperty float X\nproperty float Y\n", rows("{2} {0} {1}", FAR)
    ),
    "PCL's camera": ply(
        "binary_little_endian",
        f"comment Größe end_header\nelement vertex 40\n{XYZ}element face 0\nelement camera 1\nproperty float view_px\n",
        FAR.astype("<f8").tobytes() + bytes(4),
    ),
    "views of each point": ply(
        "binary_little_endian",
        f"element vertex 40\n{XYZ}property list uchar uint views\n",
        b"".join(struct.pack(f"<3dB{i % 3}I", *point, i % 3, *range(i % 3)) for i, point in enumerate(FAR)),
    ),
}


@pytest.mark.parametrize("form", CLOUDS)
def test_ply_clouds_as_tools_save_them(tmp_path, form):
    assert np.array_equal(read_cloud(write(tmp_path / "a.ply", CLOUDS[form])), FAR)


NURBS = "cstype bspline\ndeg 1 1\nsurf 0 1 0 1 1 2 3 4\nend\n"
REFUSED = {
    "flat.off": ("OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n", "no surface area"),
    "cut.obj": ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "truncated"),
    "nurbs.obj": (obj(PYRAMID, []) + NURBS, "NURBS"),
    "partly nurbs.obj": (obj(PYRAMID, PYRAMID_FACES) + NURBS, "NURBS"),
    "splat.ply": (
        ply("binary_little_endian", "element vertex 1\nproperty uint packed_position\n", bytes(4)),
        "Gaussian splat",
    ),
    "no z.ply": (ply("ascii", "element vertex 1\nproperty float x\nproperty float y\n", "1 2\n"), "not x, y and z"),
    "too long.ply": (ply("binary_little_endian", f"element vertex 30\n{XYZ}", POINTS.tobytes()), "Correct the count"),
    "huge.ply": (ply("binary_little_endian", "element vertex 30000000\n", b""), "over the limit"),
    "huge.off": ("OFF\n3 30000000 0\n", "over the limit"),
    "a.fbx": ("Kaydara", "Convert it"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_bad_meshes_are_refused_with_their_cause(tmp_path, name):
    content, cause = REFUSED[name]
    assert cause in refusal(write(tmp_path / name, content))


def test_the_size_is_checked_before_reading(tmp_path):
    with (tmp_path / "a.obj").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    assert "over the limit" in refusal(tmp_path / "a.obj")
