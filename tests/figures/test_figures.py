import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.image import imread

from pointdg.cli import main
from pointdg.config.compose import Composer
from pointdg.figures import kinds as figures
from pointdg.figures.subject import Subject, load_subject
from pointdg.runs import read_results

TOY = ["benchmark=toy", "benchmark.train_per_class=8", "benchmark.test_per_class=3", "data.num_points=32"]


@pytest.fixture(scope="module")
def plain(train):
    return train()["config"]["output_dir"]


@pytest.fixture(scope="module")
def pdg(train):
    return train("method=pdg", "model.parts=3")["config"]["output_dir"]


def subject(path, *overrides, limit=100, domains=(), classes=0):
    name, config, checkpoint = load_subject(path, overrides, Composer())
    return Subject(name, config, checkpoint, limit, domains, checkpoint.classes[:classes] if classes else ())


def drawn(ax):
    return [len(points.get_offsets()) for points in ax.collections]


def test_tsne_draws_each_object_or_part_in_its_group(plain, pdg):
    two = {"domains": ["cad_boxy", "scan"], "classes": 2}
    assert [drawn(ax) for ax in figures.tsne([subject(plain, **two)], "class").axes] == [[3, 3]] * 2
    assert [drawn(ax) for ax in figures.tsne([subject(plain, limit=5)], "domain").axes] == [[5, 5, 5]]
    assert [drawn(ax) for ax in figures.tsne([subject(plain, "data.split.count=3", limit=6)], "subdomain").axes] == [
        [6] * 3
    ]
    assert [drawn(ax) for ax in figures.tsne([subject(pdg, **two)], "part").axes] == [[3] * 4, [9] * 4]


def test_titles_name_the_run_unless_the_user_did(train, plain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = train("method=pdg", output_dir=None)["config"]["output_dir"]
    with rc_context({"svg.fonttype": "none"}):
        main(["figure", "confusion", folder, plain, "--domains", "scan", "--out", "both.svg"])
    texts = re.findall(">([^<]+)</text>", Path("both.svg").read_text(encoding="utf-8"))
    assert {"Confusion matrices", "PDG on PointNet, from cad_boxy, seed 0", Path(plain).name} < {*texts}


def test_confusion_matrices_are_the_runs_own(plain):
    (ax,) = figures.confusion([subject(plain, domains=["scan"])]).axes
    counts = np.array(read_results(Path(plain))["accuracy"]["scan"]["confusion"])
    np.testing.assert_allclose(ax.images[0].get_array(), 100 * counts / 3)
    assert [int(text.get_text()) for text in ax.texts] == counts[counts > 0].tolist()


def test_errors_are_the_runs_own_most_confident_first(plain):
    rows = csv.DictReader(Path(plain, "predictions.csv").read_text().splitlines())
    wrong = {row["object"]: row for row in rows if row["domain"] == "scan" and row["class"] != row["predicted"]}
    axes = figures.errors(subject(plain, domains=["scan"], limit=4)).axes
    shown = [wrong[ax.get_xlabel()] for ax in axes]
    confidences = sorted((row["confidence"] for row in wrong.values()), reverse=True)
    assert [row["confidence"] for row in shown] == confidences[:4]
    for ax, row in zip(axes, shown, strict=True):
        verdict, _, percent = ax.get_title().removesuffix("%)").partition(" (")
        assert verdict == f"{row['class']}\ntaken for {row['predicted']}"
        assert int(percent) == pytest.approx(100 * float(row["confidence"]), abs=0.51)


def test_the_probes_compare_three_scales(plain):
    chosen = subject(plain, domains=["cad_boxy", "scan"], classes=2)
    for draw, most in ((figures.distance, 2), (figures.probe, 100)):
        heights = np.array([bars.datavalues for bars in draw(chosen).axes[0].containers])
        assert heights.shape == (3, 2) and 0 <= heights.min() <= heights.max() <= most


def test_parts_are_coloured_and_the_rest_is_grey(pdg):
    _, *parts, _ = figures.parts(subject(pdg, domains=["scan"], classes=1)).axes
    grey = [(ax.collections[0].get_facecolors()[:, :3] == 0.8).all(1).sum() for ax in parts]
    assert grey == [16] * 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["classes"],
        ["gallery", "--domains", "scan"],
        ["gallery", "augment=virtual_scan"],
        ["augmentations", "augment=turn"],
    ],
)
def test_figures_of_a_data_set(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    main(["figure", *arguments, *TOY])
    assert imread(tmp_path / "figures" / f"{arguments[0]}.png").std() > 0.01


def test_a_runs_figures_appear_in_its_report(plain):
    main(["figure", "confusion", plain, "--domains", "scan"])
    main(["report", plain])
    page = Path(plain, "report", "report.html").read_text(encoding="utf-8")
    assert f'alt="Confusion matrices: {Path(plain).name}"' in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tsne"], "needs a model"),
        (["parts", "RUN"], "has no parts"),
        (["tsne", "RUN", "--domains", "moon"], "Unknown domain 'moon'"),
        (["tsne", "RUN", "--classes", "unicorn"], "Unknown class 'unicorn'"),
        (["distance", "RUN", "--domains", "scan"], "between two domains"),
        (["confusion", "RUN", "--out", "a.doc"], "Unknown picture format"),
        (["errors", "RUN", "--limit", "999"], "at most 120"),
        (["confusion", "nowhere"], "no checkpoint"),
    ],
)
def test_mistakes_are_named(plain, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["figure", *(plain if text == "RUN" else text for text in arguments)])


def test_a_config_beside_a_checkpoint_runs_only_pointdgs_classes(plain, tmp_path):
    shutil.copy(Path(plain, "best.ckpt"), tmp_path)
    with pytest.raises(SystemExit, match=r"no config\.yaml beside it"):
        main(["figure", "confusion", str(tmp_path)])
    config = Path(plain, "config.yaml").read_text().replace("pointdg.data.benchmarks.toy.Toy", "mine.Benchmark")
    (tmp_path / "config.yaml").write_text(config)
    with pytest.raises(SystemExit, match="--trust"):
        main(["figure", "confusion", str(tmp_path)])
