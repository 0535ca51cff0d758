import re
import shutil

import numpy as np
from matplotlib.image import imread

from pointdg.data.benchmarks.folder import Folder
from pointdg.figures.inspection import inspect_folder


def inspect_root(root, picture, **settings):
    return inspect_folder(Folder(root=root, num_points=256, **settings), picture)


def make_root(tmp_path, class_name="cup"):
    for seed, name in enumerate(["train/a", "train/b", "test/c"]):
        path = tmp_path / "root/cad" / class_name / f"{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.random.default_rng(seed).normal(size=(50, 3)) * [1, 1, 5])
    return tmp_path / "root"


def test_counts_and_a_picture_that_follows_the_up_axis(tmp_path, capsys):
    root = make_root(tmp_path, r"[bold]$\cup_$")
    assert inspect_root(root, tmp_path / "z.png") is False
    assert re.search(r"\[bold\]\$\\cup_\$\W+2 / 1", capsys.readouterr().out)
    inspect_root(root, tmp_path / "y.png", up={"cad": "y"})
    upright, lying = (imread(tmp_path / f"{up}.png")[60:, 100:] for up in "zy")
    assert not np.array_equal(upright, lying)


def test_problems_and_notes_are_all_listed(tmp_path, capsys):
    root = make_root(tmp_path)
    shutil.copytree(root / "cad/cup", root / "scan/Cup")
    shutil.copy(root / "cad/cup/train/a.npy", root / "cad/cup/test/again.npy")
    for name in ("cad/cup/train/empty.xyz", "cad/cup/part.step", "scan/Cup/test/empty.h5"):
        (root / name).touch()
    assert inspect_root(root, tmp_path / "samples.png") is True
    printed = capsys.readouterr().out
    for expected in ("empty.xyz: the file is empty", "empty.h5", "part.step", "again.npy", "2 copies of cad"):
        assert expected in printed
    assert (tmp_path / "samples.png").exists()
