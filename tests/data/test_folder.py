import os
import pickle
import re
import shutil
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from pointdg.data import benchmark, importing
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.domains import load_training_data
from pointdg.data.objects import load_objects
from pointdg.data.prepare import prepare
from pointdg.errors import UserError


def add(root, *names):
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.random.default_rng(zlib.crc32(name.encode())).normal(size=(30, 3)))


@pytest.fixture
def root(tmp_path):
    add(
        tmp_path / "root",
        *(f"cad/{name}/{split}/{i}.npy" for name in ("cup", "bolt") for split in ("train", "test") for i in "12"),
        "scan/test/cup/1.npy",
    )
    return tmp_path / "root"


def folder(root, **settings):
    return Folder(root=str(root), cache_dir=str(root.parent / "cache"), num_points=16, **settings)


def test_domains_classes_and_splits(root):
    (root / "cad/cup/train/.DS_Store").touch()
    (root / "notes").mkdir()
    data = pickle.loads(pickle.dumps(folder(root, up={"scan": "y"})))
    assert data.domains == ["cad", "scan"] and data.targets(["cad"]) == ["scan"]
    assert data.has_split("scan", "test") and not data.has_split("scan", "train")
    cad, scan = data.load("cad", "train"), data.load("scan", "test")
    assert cad.classes == ("bolt", "cup") and cad.labels.tolist() == [0, 0, 1, 1]
    assert isinstance(cad.stored, np.memmap) and not cad.points.flags.writeable
    assert scan.classes == ("cup",) and len(data.load("cad", "all")) == 8
    for clouds, up in ((cad, "z"), (scan, "y")):
        for name, cloud in zip(clouds.names, clouds.points, strict=True):
            assert np.array_equal(cloud, load_objects(root / name, 16, up)[0][1])


def test_mistakes_get_the_valid_names(root):
    for mistake in (
        lambda: folder(root).default_source,
        lambda: folder(root).load("cda", "train"),
        lambda: folder(root, up={"scna": "y"}).load("cad", "train"),
    ):
        with pytest.raises(UserError, match="cad, scan"):
            mistake()
    with pytest.raises(UserError, match="holds no domain"):
        folder(root / "cad").load("cup", "train")


def test_fingerprint_follows_content_alone(root, tmp_path):
    fingerprint = folder(root).load("cad", "train").fingerprint
    copy = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copyfile)
    (copy / "scan/test/cup/1.npy").write_text("broken")
    assert folder(copy).load("cad", "train").fingerprint == fingerprint
    (copy / "cad/cup").rename(copy / "cad/mug")
    assert folder(copy).load("cad", "train").fingerprint != fingerprint


def test_every_change_refreshes_the_one_cache_file(root):
    data = folder(root)
    first = data.load("cad", "train")
    before = np.array(first.points)
    path = root / "cad/cup/train/1.npy"
    status = path.stat()
    np.save(path, -np.load(path))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(data.load("cad", "train").points[2], load_objects(path, 16)[0][1])
    assert not np.array_equal(data.load("cad", "train").points[2], before[2])
    assert np.array_equal(first.points, before)
    add(root, "cad/cup/train/3.npy")
    assert len(data.load("cad", "train")) == 5
    path.unlink()
    assert len(data.load("cad", "train")) == 4
    [cache_file] = data.cache_dir.glob("*.clouds")
    os.truncate(cache_file, 1000)
    assert len(data.load("cad", "train")) == 4


def test_concurrent_loads_import_once(root, monkeypatch):
    imports = []
    monkeypatch.setattr(benchmark, "import_blocks", lambda *args: imports.append(1) or importing.import_blocks(*args))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: folder(root).load("cad", "train").fingerprint, range(8)))) == 1
    assert imports == [1]


def test_an_import_that_dies_leaves_nothing_behind(root):
    script = (
        "import os, pickle, sys; from pointdg.data import importing;"
        "importing._read_run = lambda *_: os._exit(9); pickle.load(sys.stdin.buffer).load('cad', 'train')"
    )
    data = folder(root)
    died = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(data), cwd=Path(__file__).parents[2])
    assert died.returncode == 9 and list(data.cache_dir.glob(".*.partial"))
    assert len(data.load("cad", "train")) == 4 and not list(data.cache_dir.glob(".*.partial"))


def test_parallel_import_equals_serial(root, monkeypatch):
    add(root, *(f"cad/cup/train/more{i}.npy" for i in range(40)))
    serial = folder(root).load("cad", "train").fingerprint
    shutil.rmtree(root.parent / "cache")
    monkeypatch.setattr(importing, "BLOCK_OBJECTS", 1)
    assert folder(root).load("cad", "train").fingerprint == serial


def test_all_bad_files_are_named_at_once(root):
    (root / "cad/cup/train/empty.npy").touch()
    np.save(root / "cad/bolt/test/dot.npy", np.ones((9, 3)))
    (root / "scan/test/cup/lost.npy").symlink_to(root / "nowhere")
    with pytest.raises(UserError, match=r"(?s)3 files.*dot.npy: .*coincide.*empty.npy: .*empty.*lost.npy"):
        folder(root).load("cad", "train")


def test_the_drawn_split_holds_as_files_are_added(root):
    add(root, *(f"loose/cup/{i}.npy" for i in range(100)), "loose/bolt/a.npy", "loose/bolt/b.npy")
    before = {split: set(folder(root).load("loose", split).names) for split in ("train", "test")}
    assert not before["train"] & before["test"] and len(before["train"] | before["test"]) == 102
    assert 10 < len(before["test"]) < 32
    assert all(any("bolt" in name for name in names) for names in before.values())
    add(root, *(f"loose/cup/new{i}.npy" for i in range(30)))
    assert all(names <= set(folder(root).load("loose", split).names) for split, names in before.items())


def test_val_folders_are_the_test_split_only_if_there_is_none(root):
    add(root, "cad/cup/val/9.npy", "other/train/cup/1.npy", "other/val/cup/2.npy")
    assert "cad/cup/val/9.npy" in folder(root).load("cad", "train").names
    assert folder(root).load("other", "test").names == ("other/val/cup/2.npy",)


def test_modelnet_style_h5(root):
    (root / "h5").mkdir()
    (root / "h5/shape_names.txt").write_text("cup\nbolt\n")
    for split, labels in (("train", [1, 0, 0]), ("test", [0])):
        with h5py.File(root / f"h5/ply_data_{split}0.h5", "w") as file:
            file["data"] = np.random.default_rng(0).normal(size=(len(labels), 30, 3))
            file["label"] = np.uint8(labels)[:, None]
    clouds = folder(root).load("h5", "train")
    assert [clouds.classes[label] for label in clouds.labels] == ["bolt", "cup", "cup"]
    assert clouds.names[2] == "h5/ply_data_train0.h5#2"
    assert np.array_equal(clouds.points, [cloud for _, cloud in load_objects(root / "h5/ply_data_train0.h5", 16)])


@pytest.mark.parametrize("place", [0.1, 0.6, 0.99])
def test_a_zeroed_block_in_the_cache_is_never_used(root, place):
    expected = np.array(folder(root).load("cad", "all").points)
    [path] = (root.parent / "cache").glob("*.clouds")
    with path.open("rb+") as file:
        file.seek(int(place * path.stat().st_size))
        file.write(bytes(40))
    clouds = folder(root).load("cad", "all")
    assert np.array_equal(clouds.points, expected) and clouds.labels.tolist() == [0] * 4 + [1] * 4


def test_an_objects_files_and_copies_stay_on_one_side(root):
    add(root, *(f"loose/cup/object{i}/scan{k}.npy" for i in range(20) for k in range(4)))
    add(root, *(f"loose/bolt/{i}.npy" for i in range(20)))
    for i in range(20):
        np.savetxt(root / f"loose/bolt/copy of {i}.xyz", np.load(root / f"loose/bolt/{i}.npy"))
        np.savetxt(root / f"loose/bolt/{i}.txt", np.random.default_rng(i).normal(size=(30, 3)))
    for seed in range(3):
        data = load_training_data(folder(root), ["loose"], 0.2, seed)
        sides = [data.train.names(), data.validation.names(), folder(root).load("loose", "test").names]
        things = [{("cup" in name, re.search(r"\d+", name)[0]) for name in names} for names in sides]
        assert all(things) and sum(map(len, things)) == len(set().union(*things)) == 40


def test_subfolders_that_are_no_objects_are_split(root):
    add(root, *(f"one/{name}/meshes/{i}.npy" for name in ("cup", "bolt") for i in range(5)))
    add(root, *(f"two/cup/batch{i % 2}/{i}.npy" for i in range(10)))
    assert len(set(folder(root).load("one", "all").groups)) == 10
    assert len(set(folder(root).load("two", "all").groups)) == 2
    assert len(set(folder(root, subfolders="collections").load("two", "all").groups)) == 10


@pytest.mark.parametrize("place", ["clouds/{}.txt", "{}_points.txt", "export 2/{}.txt"])
def test_the_forms_of_a_part_are_one_object_wherever_they_lie(root, place):
    add(root, *(f"loose/cup/{i}.npy" for i in range(4)))
    for i in range(4):
        (path := root / "loose/cup" / place.format(i)).parent.mkdir(exist_ok=True)
        np.savetxt(path, np.random.default_rng(i).normal(size=(30, 3)))
    assert len(set(folder(root).load("loose", "all").groups)) == (1 if "export" in place else 4)


def test_no_name_hides_a_file_or_a_domain(root):
    add(root, "odd/Training set/valid/1.npy", "odd/test_data/valid/2.npy", "checks/valid/3.npy")
    np.savetxt(root / "odd/test_data/valid/license_plate.txt", np.random.default_rng(0).normal(size=(30, 3)))
    for name in ("odd/metrics.csv", "outputs/run/metrics.csv", "outputs/run/config.yaml", "outputs/run/.lock"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    data = folder(root)
    assert data.domains == ["cad", "checks", "odd", "scan"] and not data.unusable()
    assert len(data.load("odd", "test")) == 2 and data.load("checks", "all").classes == ("valid",)


def test_splits_at_the_root_are_one_domain(tmp_path):
    add(tmp_path / "parts", "train/cup/1.npy", "train/bolt/2.npy", "test/cup/3.npy", "scans/cup/4.npy")
    data = folder(tmp_path / "parts")
    assert data.domains == ["scans", "parts"] and data.load("parts", "test").names == ("test/cup/3.npy",)


@pytest.mark.parametrize(
    "files",
    [
        ["valid/1.npy", "invalid/2.npy"],
        ["valid/train/1.npy", "invalid/train/2.npy"],
        ["train/valid/1.npy", "test/invalid/2.npy"],
    ],
)
def test_a_class_may_be_named_valid(root, files):
    add(root / "checks", *files)
    assert folder(root).load("checks", "all").classes == ("invalid", "valid")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["cup/1.npy", "bolt/1.iges"], r"1.iges: its format can't be read.*\*.iges"),
        (["cup/1.npy", "cup/2.scan"], "2.scan: its type is unknown"),
        (["cup/1.npy", "bolt/1.png"], "bolt: this class has files, but no mesh"),
        (["Cup/1.npy", "cup/2.npy"], "Cup: cup is the same name"),
        (["train_2023/cup/1.npy", "test_2024/cup/2.npy"], "look like splits"),
        (["cup/1.npy", "test/2.npy"], "could be a class or a split"),
        (["cup/test/1.npy", "cup/val/2.npy", "bolt/val/3.npy"], "val split has 2 objects.*none of bolt"),
    ],
)
def test_what_would_vanish_stops_the_run(root, files, cause):
    add(root / "odd", *files)
    for name in files:
        if not name.endswith(".npy"):
            (root / "odd" / f"{name}.npy").rename(root / "odd" / name)
    with pytest.raises(UserError, match=cause):
        folder(root).load("odd", "all")


def test_what_is_left_out_on_purpose_is_noted(root):
    for name in ("1_pose.txt", "1.jpg", "2.fbx"):
        (root / "cad/cup/train" / name).write_text("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")
    clouds = folder(root, ignore=["*_pose.txt"]).load("cad", "all")
    assert len(clouds) == 8 and [note.rpartition("/")[2] for note in clouds.notes] == ["1_pose.txt", "1.jpg", "2.fbx"]


def test_lists_name_the_split(root):
    add(root / "mn", *(f"{name}/{name}_{i}.npy" for name in ("cup", "bolt") for i in range(4)))
    lists = {
        "40_train": "cup_0 cup_1 bolt_0 bolt_1",
        "40_test": "cup_2 cup_3 bolt_3",
        "10_train": "cup_2",
        "10_test": "cup_0",
    }
    for name, entries in lists.items():
        (root / f"mn/modelnet{name}.txt").write_text(entries.replace(" ", "\r\n"))
    test = folder(root).load("mn", "test")
    assert [Path(name).stem for name in test.names] == ["bolt_3", "cup_2", "cup_3"] and "bolt_2" in test.notes[0]


def test_variants_of_the_same_objects_are_not_pooled(root):
    (root / "son").mkdir()
    for seed, variant in enumerate(["", "_augmented25rot"]):
        with h5py.File(root / f"son/test_objectdataset{variant}.h5", "w") as file:
            file["data"], file["label"] = np.random.default_rng(seed).normal(size=(2, 30, 3)), [0, 1]
    with pytest.raises(UserError, match=r"augmented25rot: .* again"):
        folder(root).load("son", "test")
    assert len(folder(root, ignore="*augmented*").load("son", "test")) == 2


def test_columns_are_named_by_domain(root):
    points = np.load(root / "scan/test/cup/1.npy")
    np.savetxt(root / "scan/test/cup/1.csv", points[:, [2, 0, 1]], delimiter=",", header="c,a,b", comments="")
    (root / "scan/test/cup/1.npy").unlink()
    with pytest.raises(UserError, match=r"data\.columns"):
        folder(root).load("scan", "test")
    assert np.allclose(folder(root, columns={"scan": [*"abc"]}).load("scan", "test").points[0], prepare(points, 16))
