import base64
import json
import struct

import numpy as np
import pytest
import trimesh

from pointdg.data.readers import read_cloud, read_shape
from tests.data.readers.files import area, random_rotation, refusal, triangles, write

TRIANGLE = np.array([[0, 0, 0], [2, 0, 0], [0, 2, 0]], "f4")
SQUARE = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], "f4")
COMPONENTS = {"u1": 5121, "i2": 5122, "u2": 5123, "f4": 5126}
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
QUARTER_TURN_ABOUT_Z = [0, 0, 0.5**0.5, 0.5**0.5]


class Glb:
    """One node that shows one primitive, for a test to change."""

    def __init__(self, path, positions=TRIANGLE):
        self.path, self.data, self.node = path, b"", {"mesh": 0}
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "buffers": [{}]}
        self.primitive = {"attributes": {"POSITION": self.add(positions)}}
        self.tree |= {"scene": 0, "scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.tree["meshes"] = [{"primitives": [self.primitive]}]

    def add(self, values, kind=None):
        values = np.asarray(values, kind).reshape(len(values), -1)
        self.tree["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": values.nbytes})
        self.data += values.tobytes() + bytes(-values.nbytes % 4)
        index = len(self.tree["accessors"])
        form = {"componentType": COMPONENTS[values.dtype.str[1:]], "type": TYPES[values.shape[1]]}
        self.tree["accessors"].append({"bufferView": index, "count": len(values), **form})
        return index

    def saved(self):
        text = json.dumps(self.tree).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.data), b"BIN") + self.data
        )
        return write(self.path, struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


@pytest.fixture
def glb(tmp_path):
    return Glb(tmp_path / "a.glb")


def test_nodes_are_placed_by_their_parents(glb):
    glb.node |= {"translation": [1, 0, 0], "rotation": QUARTER_TURN_ABOUT_Z, "scale": [3, 1, 1]}
    glb.tree["nodes"] += [{"children": [0], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 7, 1]}, {"mesh": 0}]
    glb.tree["scenes"] = [{"nodes": [1]}, {"nodes": [2]}]
    assert np.allclose(triangles(glb.saved()), [[[1, 0, 7], [1, 6, 7], [-1, 0, 7]]])
    del glb.tree["scene"]
    assert "2 scenes" in refusal(glb.saved())
    del glb.tree["scenes"]
    assert area(glb.saved()) == pytest.approx(8)


def test_random_scenes_agree_with_trimesh(tmp_path):
    random, scene, parent = np.random.default_rng(0), trimesh.Scene(), None
    for _ in range(6):
        pose = np.block([[random_rotation(random), random.normal(size=(3, 1))], [0, 0, 0, 1]])
        parent = scene.add_geometry(
            trimesh.creation.box(random.uniform(1, 2, 3)), transform=pose, parent_node_name=parent
        )
    read = triangles(write(tmp_path / "a.glb", scene.export(file_type="glb")))
    assert np.allclose(np.sort(read.reshape(-1, 3), axis=0), np.sort(scene.triangles.reshape(-1, 3), axis=0), atol=1e-5)


def test_every_gpu_instance_is_read(glb):
    attributes = {
        "TRANSLATION": glb.add([[0, 0, 0], [0, 0, 5]], "f4"),
        "ROTATION": glb.add([[0, 0, 0, 1], QUARTER_TURN_ABOUT_Z], "f4"),
        "SCALE": glb.add([[1, 1, 1], [2, 1, 1]], "f4"),
    }
    glb.node |= {"translation": [1, 0, 0], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    glb.tree["extensionsRequired"] = ["EXT_mesh_gpu_instancing"]
    expected = [[[1, 0, 0], [3, 0, 0], [1, 2, 0]], [[1, 0, 5], [1, 4, 5], [-1, 0, 5]]]
    assert np.allclose(triangles(glb.saved()), expected, atol=1e-6)


def test_instances_count_towards_the_limit(tmp_path):
    glb = Glb(tmp_path / "a.glb", np.zeros((6000, 3), "f4"))
    glb.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}
    assert "36,000,000 points is over the limit" in refusal(glb.saved())


def test_sparse_values_replace_the_stored_ones(glb):
    indices = {"bufferView": glb.add([1, 2], "u1"), "componentType": 5121}
    values = {"bufferView": glb.add([[4, 0, 0], [0, 4, 0]], "f4")}
    glb.tree["accessors"][0]["sparse"] = {"count": 2, "indices": indices, "values": values}
    assert area(glb.saved()) == 8
    del glb.tree["accessors"][0]["bufferView"]
    assert area(glb.saved()) == 8


@pytest.mark.parametrize(("mode", "indices"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_triangles_strips_and_fans(tmp_path, mode, indices):
    glb = Glb(tmp_path / "a.glb", SQUARE)
    glb.primitive |= {"mode": mode, "indices": glb.add(indices, "u2")}
    assert area(glb.saved()) == 4
    assert np.allclose(triangles(glb.saved()).mean(axis=(0, 1)), [1, 1, 0])


def test_points_are_a_cloud_and_lines_are_nothing(glb):
    glb.primitive["mode"] = 0
    assert np.array_equal(read_cloud(glb.saved()), TRIANGLE)
    glb.primitive["mode"] = 3
    assert "no faces and no points" in refusal(glb.saved())


def test_quantised_and_interleaved_positions(tmp_path):
    glb = Glb(tmp_path / "a.glb", np.array([[0, 0, 0, 9], [32767, 0, 0, 9], [0, -32768, 0, 9]], "i2"))
    glb.tree["accessors"][0] |= {"type": "VEC3", "normalized": True}
    glb.tree["bufferViews"][0]["byteStride"] = 8
    glb.tree["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_basisu"]
    assert np.array_equal(triangles(glb.saved()), [[[0, 0, 0], [1, 0, 0], [0, -1, 0]]])


def test_default_morph_weights_are_applied(glb):
    glb.primitive["targets"] = [{"POSITION": glb.add(2 * TRIANGLE)}]
    glb.tree["meshes"][0]["weights"] = [0.5]
    assert np.array_equal(triangles(glb.saved()), [2 * TRIANGLE])
    glb.node["weights"] = [1]
    assert np.array_equal(triangles(glb.saved()), [3 * TRIANGLE])


def test_a_skinned_mesh_follows_its_joints_and_not_its_node(glb):
    glb.node |= {"skin": 0, "scale": [9, 9, 9]}
    glb.tree["nodes"] += [{"children": [2], "translation": [0, 0, 1]}, {"translation": [0, 0, 4]}]
    one_down = np.eye(4)
    one_down[2, 3] = -1
    glb.tree["skins"] = [{"joints": [1, 2], "inverseBindMatrices": glb.add([one_down.T] * 2, "f4")}]
    glb.primitive["attributes"] |= {
        "JOINTS_0": glb.add([[0, 1, 0, 0]] * 3, "u1"),
        "WEIGHTS_0": glb.add([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0, 1, 0, 0]], "f4"),
    }
    assert np.array_equal(triangles(glb.saved()), [[[0, 0, 0], [2, 0, 2], [0, 2, 4]]])


def test_hidden_nodes_are_left_out(glb):
    glb.node["children"] = [1]
    glb.tree["nodes"].append({"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}})
    assert area(glb.saved()) == 2


def test_a_buffer_may_be_embedded_but_not_in_another_file(glb):
    glb.tree["buffers"][0]["uri"] = "data:application/octet-stream;base64," + base64.b64encode(glb.data).decode()
    glb.data = b""
    assert area(glb.saved()) == 2
    glb.tree["buffers"][0]["uri"] = "a.bin"
    assert "another file" in refusal(glb.saved())


@pytest.mark.parametrize(
    ("extension", "cause"),
    [("KHR_draco_mesh_compression", "Draco"), ("EXT_meshopt_compression", "meshopt"), ("ACME_voxels", "ACME_voxels")],
)
def test_geometry_in_an_extension_that_is_not_read_is_refused(glb, extension, cause):
    glb.tree["extensionsRequired"] = [extension]
    assert cause in refusal(glb.saved())


def test_a_circle_of_nodes_is_refused(glb):
    glb.node["children"] = [0]
    assert "two parents" in refusal(glb.saved())


@pytest.mark.parametrize(("generator", "up"), [("Khronos glTF Blender I/O", "y"), ("trimesh", None), ("", None)])
def test_glb_is_y_up_unless_a_converter_copied_it(glb, generator, up):
    glb.tree["asset"]["generator"] = generator
    assert read_shape(glb.saved()).up == up
