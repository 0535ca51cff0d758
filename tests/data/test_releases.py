"""PointDA-10 and Sim-to-Real, on miniatures of their layouts. Downloads come from a local server."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import h5py
import numpy as np
import pytest

from pointdg.data.benchmarks.pointda import PointDA
from pointdg.data.benchmarks.sim2real import Sim2Real
from pointdg.data.clouds import Clouds
from pointdg.errors import UserError

TEN = ["bathtub", "bed", "bookshelf", "cabinet", "chair", "lamp", "monitor", "plant", "sofa", "table"]
ELEVEN = {"bed": 10, "cabinet": 3, "chair": 4, "desk": 5, "display": 6, "door": 7, "shelf": 8, "sink": 12}
ELEVEN |= {"sofa": 13, "table": 9, "toilet": 14}
NINE = {"bag": 0, "bed": 10, "cabinet": 3, "chair": 4, "display": 6, "pillow": 11, "shelf": 8, "sofa": 13}
NINE |= {"table": 9}


def prepare(points, count):
    """As the papers' code does it: every point, in its place."""
    assert len(points) == count
    centred = points - points.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1).max()


def shape(seed, up="z"):
    x, y, z = np.random.default_rng(seed).normal(size=(3, 16))
    return np.column_stack([x, y, z] if up == "z" else [x, z, -y])


def save(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, points)


def save_h5(path, labels, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["data"] = [np.hstack([shape(seed + label, "y"), np.zeros((16, 3))]) for label in labels]
        file["label"] = np.int32(labels)


def assert_upright_and_labelled(clouds, seeds):
    assert clouds.classes == tuple(seeds) and sorted(clouds.labels) == list(range(len(seeds)))
    for cloud, label in zip(clouds.points, clouds.labels, strict=True):
        assert np.allclose(cloud, prepare(shape(seeds[clouds.classes[label]]), 16), atol=1e-6)


def zip_up(folder, archive):
    shutil.make_archive(archive.with_suffix(""), "zip", folder.parent, folder.name)


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def pointda(tmp_path, served):
    url = f"{served[1]}/PointDA_data.zip"
    return partial(PointDA, cache_dir=tmp_path / "cache", num_points=16, url=url)


@pytest.fixture
def sim2real(tmp_path, served):
    return partial(Sim2Real, root=tmp_path / "root", cache_dir=tmp_path / "cache", num_points=16, url=served[1])


@pytest.fixture
def release(tmp_path):
    root = tmp_path / "shipped/PointDA_data"
    for label, name in enumerate(TEN):
        save(root / f"modelnet/{name}/test/a.npy", shape(label) * 40 + 7)
        save(root / f"shapenet/{name}/test/a.npy", shape(label, "z" if name == "plant" else "y"))
    save(root / "shapenet/bed/validation/a.npy", shape(99))
    (root / "modelnet/a_stray_file").touch()
    save_h5(root / "scannet/test_0.h5", [9, 8, 7, 6])
    save_h5(root / "scannet/test_1.h5", range(6))
    (root / "scannet/test_files.txt").write_text("./test_0.h5\ndata/scannet/test_1.h5\n")
    return root


@pytest.mark.parametrize("form", ["folder", "parent", "zip", "beside zip", "download"])
def test_pointda_is_aligned_however_it_arrives(pointda, release, served, tmp_path, form):
    zip_up(release, served[0] / "PointDA_data.zip")
    roots = {"folder": release, "parent": release.parent, "zip": served[0] / "PointDA_data.zip"}
    data = pointda(root=(roots | {"beside zip": served[0], "download": tmp_path / "new"})[form])
    assert data.default_source == "modelnet" and data.targets(["shapenet"]) == ["modelnet", "scannet"]
    for domain in data.domains:
        assert_upright_and_labelled(data.load(domain, "test"), {name: i for i, name in enumerate(TEN)})


def test_pointda_unaligned_keeps_the_stored_axes(pointda, release):
    pointda(root=release).load("shapenet", "test")
    clouds = pointda(root=release, align=False).load("shapenet", "test")
    assert np.allclose(clouds.points[0], prepare(shape(0, "y"), 16), atol=1e-6)


def test_pointda_counts_are_compared_with_the_release(pointda, release):
    data = pointda(root=release)
    assert data.matches_official("scannet", "test", data.load("scannet", "test")) is False
    labels = np.repeat(range(10), [26, 85, 146, 149, 801, 41, 61, 25, 134, 301])
    assert data.matches_official("scannet", "test", Clouds(np.empty(0), labels, tuple(TEN), (), "")) is True


def test_pointda_with_a_missing_part_is_refused(pointda, release):
    (release / "scannet/test_1.h5").unlink()
    with pytest.raises(UserError, match=r"test_1\.h5"):
        pointda(root=release).load("scannet", "test")


@pytest.mark.parametrize("page", [None, "<html>Quota exceeded</html>"])
def test_a_failed_download_says_what_to_fetch_and_keeps_nothing(pointda, served, tmp_path, page):
    if page:
        (served[0] / "PointDA_data.zip").write_text(page)
    with pytest.raises(UserError, match=r"Fetch http://127.* save it as .*new.PointDA_data\.zip"):
        pointda(root=tmp_path / "new").load("modelnet", "test")
    assert all(path.suffix == ".lock" for path in (tmp_path / "new").iterdir())


@pytest.mark.parametrize(
    ("source", "seeds", "links"),
    [
        ("modelnet", ELEVEN, ["87rtldo5dxg2q76", "kdz2g95yj8kjlfs"]),
        ("shapenet", NINE, ["n3rbqv2hlb51csm", "z0y5c1v9skjcxsb"]),
    ],
)
def test_sim2real_downloads_and_aligns_metasets_archives(sim2real, served, tmp_path, source, seeds, links):
    for domain, link in zip((source, "scanobjectnn"), links, strict=True):
        folder = tmp_path / f"{domain}_{len(seeds)}"
        for name, seed in seeds.items():
            save(folder / name / "test/a.npy", shape(seed, "z" if domain == "modelnet" else "y"))
        zip_up(folder, served[0] / link / f"{folder.name}.zip")
        assert_upright_and_labelled(sim2real().load(domain, "test", [source]), seeds)


@pytest.mark.parametrize("zipped", [False, True])
def test_sim2real_maps_the_official_labels_for_each_source(sim2real, tmp_path, zipped):
    files = {
        "scanobjectnn": "main_split_nobg/{}_objectdataset.h5",
        "scanobjectnn_bg": "main_split/{}_objectdataset.h5",
        "scanobjectnn_hard": "main_split/{}_objectdataset_augmentedrot_scale75.h5",
    }
    folder = tmp_path / ("elsewhere" if zipped else "root") / "h5_files"
    cases = [(domain, split) for domain in files for split in ("train", "test")]
    for index, (domain, split) in enumerate(cases):
        save_h5(folder / files[domain].format(split.replace("train", "training")), range(15), 100 * index)
    if zipped:
        zip_up(folder, tmp_path / "root/h5_files.zip")
    for index, case in enumerate(cases):
        for source, ids in (("modelnet", ELEVEN), ("shapenet", NINE)):
            seeds = {name: 100 * index + label for name, label in ids.items()}
            assert_upright_and_labelled(sim2real().load(*case, [source]), seeds)


def test_sim2real_scores_the_variants_that_are_available(sim2real, tmp_path):
    assert sim2real(variants="available").targets(["modelnet"]) == ["scanobjectnn"]
    save_h5(tmp_path / "root/h5_files/main_split/test_objectdataset.h5", range(15))
    assert sim2real(variants="available").targets(["modelnet"]) == ["scanobjectnn", "scanobjectnn_bg"]


def test_sim2real_targets_and_what_cannot_be_downloaded(sim2real):
    assert sim2real().targets(["shapenet"]) == ["scanobjectnn", "scanobjectnn_bg", "scanobjectnn_hard"]
    assert sim2real(variants=["scanobjectnn"]).targets(["modelnet"]) == ["scanobjectnn"]
    with pytest.raises(UserError, match=r"augmentedrot_scale75\.h5.*on request.*variants"):
        sim2real().load("scanobjectnn_hard", "test", ["modelnet"])
    with pytest.raises(UserError, match="one of them"):
        sim2real().targets(["modelnet", "shapenet"])
