"""PCD, LAS, LAZ and E57."""

import os
import struct
import sys

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from pye57 import E57, libe57
from pypcd4 import Encoding, PointCloud

from pointdg.data.readers import read_cloud
from tests.data.readers.files import FAR, POINTS, refusal, rows, write


def save_las(path, points=FAR, scales=(1e-4, 1e-4, 1e-4), records=()):
    las = laspy.create(point_format=3)
    las.header.offsets, las.header.scales = points.min(axis=0).round(), scales
    las.x, las.y, las.z = points.T
    las.vlrs.extend(records)
    las.write(path)
    return path


def save_pcd(encoding):
    def save(path):
        table = np.column_stack([np.ones(len(FAR)), FAR])
        PointCloud.from_points(table, ("intensity", "x", "y", "z"), [np.uint8, *[np.float64] * 3]).save(path, encoding)

    return save


def save_e57(path, *scans):
    """Each scan is its fields and its pose."""
    with E57(str(path), "w") as file:
        image = file.image_file
        for fields, pose in scans or [(cartesian(FAR), {})]:
            scan, prototype, pose_node = (libe57.StructureNode(image) for _ in range(3))
            scan.set("guid", libe57.StringNode(image, str(file.scan_count)))
            for name, numbers in pose.items():
                part = libe57.StructureNode(image)
                for axis, value in numbers.items():
                    part.set(axis, libe57.FloatNode(image, float(value)))
                pose_node.set(name, part)
            if pose:
                scan.set("pose", pose_node)
            for name in fields:
                prototype.set(
                    name, libe57.IntegerNode(image, 0, 0, 2) if "State" in name else libe57.FloatNode(image, 0.0)
                )
            points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
            scan.set("points", points)
            file.data3d.append(scan)
            count = len(next(iter(fields.values())))
            arrays, buffers = file.make_buffers(fields, count)
            for name, values in fields.items():
                arrays[name][:] = values
            writer = points.writer(buffers)
            writer.write(count)
            writer.close()
    return path


def cartesian(points):
    return dict(zip(("cartesianX", "cartesianY", "cartesianZ"), points.T, strict=True))


WRITERS = {
    "a.las": save_las,
    "a.laz": save_las,
    "a.e57": save_e57,
    **{f"{kind}.pcd": save_pcd(Encoding(kind)) for kind in ("ascii", "binary", "binary_compressed")},
}


@pytest.mark.parametrize("name", WRITERS)
def test_georeferenced_scans_read_exactly_and_truncated_ones_not_at_all(tmp_path, capfd, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert np.allclose(read_cloud(path), FAR, rtol=0, atol=1e-6)
    whole = path.read_bytes()
    for share in (0.05, 0.5, 0.9):
        assert "truncated" in refusal(write(path, whole[: int(share * len(whole))]))
    assert capfd.readouterr() == ("", "")


PCDS = {
    "version .5": "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 40\nHEIGHT 1\nPOINTS 40\nDATA ascii\n"
    + rows("{} {} {}"),
    "the first version": "# .PCD\nCOLUMNS x y z\nPOINTS 40\nDATA ascii\n" + rows("{} {} {}"),
    "organised, with a histogram": "FIELDS h X Y Z\nCOUNT 2 1 1 1\nWIDTH 8\nHEIGHT 5\nDATA ascii\n"
    + rows("7 7 {} {} {}"),
    "padding": b"FIELDS _ _ x y z\nSIZE 1 1 8 8 8\nTYPE U U F F F\nCOUNT 0 3 1 1 1\nPOINTS 40\nDATA binary\n"
    + b"".join(struct.pack("<3x3d", *point) for point in POINTS)
    + bytes(4096),
}


@pytest.mark.parametrize("form", PCDS)
def test_pcd_as_pcl_has_saved_it(tmp_path, form):
    assert np.array_equal(read_cloud(write(tmp_path / "a.pcd", PCDS[form])), POINTS)


def geo_keys(keys):
    numbers = [1, 1, 0, len(keys), *(number for key, value in keys.items() for number in (key, 0, 1, value))]
    return laspy.VLR("LASF_Projection", 34735, record_data=struct.pack(f"<{len(numbers)}H", *numbers))


WGS84 = 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],UNIT["degree",0.0174532925199433]]'
GEOGRAPHIC = {
    "keys": (geo_keys({1024: 2, 2048: 4326}), 1),
    "keys without a model": (geo_keys({2048: 4326}), 1),
    "keys in feet": (geo_keys({1024: 2, 2048: 4269, 4099: 9003}), 0.3048),
    "WKT": (WktCoordinateSystemVlr(WGS84), 1),
    "WKT 2": (WktCoordinateSystemVlr('GEOGCRS["WGS 84",CS[ellipsoidal,3]]'), 1),
    "WKT in feet": (WktCoordinateSystemVlr(f'COMPD_CS["",{WGS84},VERT_CS["",UNIT["US survey foot",0.3048]]]'), 0.3048),
}
METRES_PER_DEGREE_AT_45_NORTH = np.array([78_847, 111_132, 1])
IN_DEGREES = POINTS / METRES_PER_DEGREE_AT_45_NORTH + [9, 45, 100]
FINE = (1e-9, 1e-9, 1e-4)


@pytest.mark.parametrize("form", GEOGRAPHIC)
def test_las_in_degrees_becomes_metres(tmp_path, form):
    record, height_unit = GEOGRAPHIC[form]
    points = read_cloud(save_las(tmp_path / "a.las", IN_DEGREES / [1, 1, height_unit], FINE, [record]))
    assert np.allclose(points - points[0], POINTS - POINTS[0], atol=1e-3)


@pytest.mark.parametrize(
    ("points", "scales", "records"),
    [
        (IN_DEGREES, (1e-7, 1e-7, 1e-7), []),
        (IN_DEGREES * [1, 1, 0.001], (1e-7, 1e-7, 1e-2), []),
        (POINTS, (1e-4, 1e-4, 1e-4), [WktCoordinateSystemVlr(WGS84)]),
    ],
    ids=["needle", "flat", "metres labelled as degrees"],
)
def test_las_whose_numbers_and_record_disagree_is_refused(tmp_path, points, scales, records):
    assert "degrees" in refusal(save_las(tmp_path / "a.las", points, scales, records))


@pytest.mark.parametrize(
    "records", [[], [geo_keys({1024: 1, 2048: 4326, 3072: 32632})], [WktCoordinateSystemVlr(f'PROJCS["UTM",{WGS84}]')]]
)
def test_las_in_small_lengths_is_left_alone(tmp_path, records):
    pole = POINTS * [0.01, 0.01, 1]
    assert np.allclose(read_cloud(save_las(tmp_path / "a.las", pole, records=records)), pole, atol=1e-4)


def test_the_oldest_laz_is_read_quietly(tmp_path, capfd):
    """It is one run of points, with no chunks and no table of them."""
    data = bytearray(save_las(tmp_path / "a.laz").read_bytes())
    record = data.index(b"laszip encoded") + 52
    data[record] = 1
    data[record + 12 : record + 16] = b"\xff" * 4
    start = int.from_bytes(data[96:100], "little")
    points = read_cloud(write(tmp_path / "a.laz", data[:start] + data[start + 8 :]))
    assert np.allclose(points, FAR, rtol=0, atol=1e-6)
    assert capfd.readouterr() == ("", "")


def test_a_rust_panic_is_a_quiet_refusal(tmp_path, capfd, monkeypatch):
    def panic(*_, **__):
        os.write(2, b"thread panicked")
        raise type("PanicException", (BaseException,), {})("no chunk table")

    path = save_las(tmp_path / "a.laz")
    with monkeypatch.context() as patch:
        patch.setattr(laspy, "open", panic)
        assert "no chunk table" in refusal(path)
    assert len(read_cloud(path)) == 40
    os.write(1, b"heard again")
    assert capfd.readouterr() == ("heard again", "")


def test_e57_scans_are_joined_in_their_poses_without_invalid_points(tmp_path):
    state = np.arange(40) % 3
    x, y, z = POINTS.T
    spherical = {
        "sphericalRange": np.linalg.norm(POINTS, axis=1),
        "sphericalAzimuth": np.arctan2(y, x),
        "sphericalElevation": np.arctan2(z, np.hypot(x, y)),
        "sphericalInvalidState": state,
    }
    quarter_turn = {"x": 0, "y": 0, "z": 0.5**0.5, "w": 0.5**0.5}
    path = save_e57(
        tmp_path / "ä.e57",
        (cartesian(POINTS) | {"cartesianInvalidState": state}, {}),
        (spherical, {"rotation": quarter_turn, "translation": {"z": 3, "y": 2, "x": 1}}),
        (cartesian(POINTS), {"translation": {"x": 5, "y": 0, "z": 0}}),
    )
    turned = np.column_stack([1 - y, 2 + x, 3 + z])
    assert np.allclose(read_cloud(path), np.vstack([POINTS[::3], turned[::3], np.column_stack([x + 5, y, z])]))


@pytest.mark.parametrize(("suffix", "package"), [("e57", "pye57"), ("step", "cascadio")])
def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch, suffix, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"pointdg.data.readers.{suffix}", raising=False)
    assert refusal(write(tmp_path / f"a.{suffix}", "END-ISO-10303-21;")).endswith(f"pip install {package}")
