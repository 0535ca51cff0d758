import csv
import html
import re

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from pointdg.cli import main
from pointdg.figures.plots import mistake_grids
from pointdg.inference.mistakes import Mistake, read_mistakes, write_mistakes
from pointdg.report import plots
from pointdg.report.reporting import Report

NAME = "<b>$_^$ & co"


def page_of(folder):
    return (Report(folder).write() / "report.html").read_text(encoding="utf-8")


def test_the_page_draws_a_run_s_mistakes_most_confident_first(train, tmp_path):
    train(output_dir=tmp_path)
    rows = csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines())
    wrong = {row["object"]: row for row in rows if row["domain"] == "scan" and row["class"] != row["predicted"]}
    section = page_of(tmp_path).partition(f"<h4>scan, seed 0: {len(wrong)} of the {len(wrong)} wrong")[2]
    shown = re.findall(r'<figcaption>(\w+), taken for (\w+) \(\d+%\)<br><span class="aside">([^<]*)', section)
    assert {*shown} == {(row["class"], row["predicted"], name) for name, row in wrong.items()}
    confidences = [float(wrong[name]["confidence"]) for *_, name in shown]
    assert confidences == sorted(confidences, reverse=True)

    (tmp_path / "mistakes.npz").write_bytes(b"cut short")
    assert "mistakes.npz is damaged" in page_of(tmp_path)


def test_names_stay_text(train, tmp_path):
    train(output_dir=tmp_path)
    mistake = Mistake(NAME, NAME, NAME, 0.9, torch.rand(32, 3).numpy() / 2)
    write_mistakes(tmp_path / "mistakes.npz", {"scan": [mistake]})
    page = page_of(tmp_path)
    assert page.count(html.escape(NAME)) == 4 and "<b>" not in page
    with plots.style():
        assert plots.encoded(mistake_grids({NAME: [mistake]}))


@pytest.mark.filterwarnings("error")
def test_no_mistakes_are_stored_and_drawn_as_none(tmp_path):
    write_mistakes(tmp_path / "mistakes.npz", {"scan": []})
    assert read_mistakes(tmp_path / "mistakes.npz", "scan") == []
    assert plots.encoded(mistake_grids({"scan: 0 of 9 wrong": []}))


def test_the_figure_goes_into_the_run_s_folder(train, tmp_path):
    train(output_dir=tmp_path)
    main(["figure", "errors", str(tmp_path), "--limit", "2"])
    assert np.std(imread(tmp_path / "figures/errors.png")) > 0.01
