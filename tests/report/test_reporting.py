"""Reports of made-up results.json files, whose configs and records are real."""

import csv
import itertools
import json
import shutil

import pytest

from pointdg.cli import main
from pointdg.config.compose import Composer
from pointdg.config.experiments import load_experiment
from pointdg.config.overrides import combinations
from pointdg.config.settings import training_settings
from pointdg.files import write_csv
from pointdg.report.curves import training_curves
from pointdg.report.reporting import Report
from pointdg.runs import PREDICTIONS, RESULTS, UNCALIBRATED, write_json, write_metrics
from pointdg.specs import digest
from pointdg.sweeps.expansion import plain_request, table_requests
from pointdg.sweeps.loaded import Benchmarks

COMPOSE = Composer()
DOMAINS = ("modelnet", "shapenet", "scannet")
BOARD = "experiment=leaderboard method=source_only augment=standard"
M_S, M_SCAN = "modelnet → shapenet", "modelnet → scannet"


@pytest.fixture
def finish(tmp_path):
    """Writes what a sweep of these overrides leaves of its first job: `score` on shapenet, ten less on scannet."""
    numbers = itertools.count()

    def write(
        overrides, score=50, seed=0, data="a", official=False, domains=DOMAINS, code="a", notes=(), job=0, weights=None
    ):
        (given,) = combinations(["source=modelnet", *overrides.split(), f"seed={seed}"])
        if name := given.pop("experiment", "").partition("=")[2]:
            request = table_requests(load_experiment(name, COMPOSE), given, COMPOSE, Benchmarks())[job]
        else:
            request = plain_request(given, [], COMPOSE)
        config, (source,) = request.config, request.config["data"]["sources"]

        def scores(domain, more=0):
            return {"overall": score + more - 10 * (domain == "scannet"), "class_mean": score + more - 20}

        rest = {"per_class": {"a": score}, "confusion": [[1, 1], [0, 2]], "count": 4, "split": "test"}
        rest |= {"role": "unseen", "other_classes": 0, "notes": [*notes]}
        rest |= {"mean_confidence": 0.75, "calibration_error": 0.125}
        tracked = [domain for domain in domains if domain != source and config["track_targets"]]
        split = {"objects": 4, "fingerprint": digest(data, config["data"]["align"]), "official": official}
        splits, run_id = {f"{name}/test": split for name in domains}, digest(training_settings(config), data, code)
        identity = {"id": run_id, "settings": training_settings(config), "reading": {}, "data": data}
        results = {
            "id": run_id,
            "identity": identity
            | {"code": {"mine": code}, "version": "1", "trained_by": "1", "weights": "", "tracked": {}},
            "setting": "adaptation" if config["target"] else "generalization",
            "classes": ["a", "b"],
            "accuracy": {domain: scores(domain) | rest for domain in domains},
            "selection": {"val_accuracy": 90 + seed},
            "rejection": {},
            "unscored": {},
            "calibration": UNCALIBRATED,
            "pretrained": weights,
            "tracked": {domain: {"last_five": scores(domain, 1), "oracle": scores(domain, 5)} for domain in tracked},
            "data": {"fingerprint": digest(splits, source, config["target"]), "official": official, "splits": splits},
            "config": config,
        }
        write_json((folder := tmp_path / "deep" / f"run{next(numbers)}") / RESULTS, results)
        if request.table:
            request.table.fill(request.row, [source], config["target"], seed, run_id)
            request.table.save(tmp_path / "deep")
        return folder

    return write


@pytest.fixture
def tables(tmp_path):
    return lambda *only, **settings: Report(tmp_path, only, **settings).tables


def line(table, *labels):
    (found,) = [line for line in table.lines if line.labels[: len(labels)] == labels]
    return found.cells


def listed(table):
    rows = (each for each in table.lines if "shapenet" in each.labels)
    return sorted((each.labels[4], each.cells["Accuracy", "overall"].values) for each in rows)


def test_runs_fill_the_rows_that_asked_for_them_and_are_averaged_over_seeds(finish, tables, tmp_path):
    for seed, score in enumerate((50, 52, 57)):
        folder = finish(BOARD, score, seed)
    shutil.copytree(folder, tmp_path / "copy")
    finish(f"{BOARD} augment=metasets", 70)
    (table,) = tables()
    cells = line(table, "Source only")
    assert table.name == "leaderboard" and table.columns == [M_S, M_SCAN, "Average"]
    assert [cells[column, "overall"].text() for column in table.columns] == ["53.0 ± 2.1", "43.0 ± 2.1", "48.0 ± 2.1"]
    assert cells[M_S, "class mean"].mean == 33
    assert line(table, "Source only + corruptions")[M_S, "overall"].text() == "70.0"
    assert next(row for row in table.grid().rows if row[0] == "SUG")[-6:] == ["–"] * 6


@pytest.mark.parametrize("other", [{"overrides": f"{BOARD} trainer.max_epochs=3"}, {"overrides": BOARD, "data": "b"}])
def test_other_protocols_and_other_data_get_their_own_table(finish, tables, other):
    finish(BOARD, 50)
    finish(**other, score=90, seed=1)
    assert sorted(line(table, "Source only")[M_S, "overall"].values for table in tables()) == [(50,), (90,)]


def test_a_table_says_what_was_changed_and_what_was_left_out(finish, tables):
    finish(f"{BOARD} backbone=dgcnn logger=wandb", notes=["2 file(s) of type .png left out"])
    (table,) = tables()
    assert {"Changed from the experiment: backbone=dgcnn", "scannet: 2 file(s) of type .png left out."} <= {
        *table.notes
    }


def test_the_same_runs_asked_for_in_other_words_make_one_table(finish, tables):
    finish(BOARD)
    finish(f"{BOARD} trainer.max_epochs=160")
    assert len(tables()) == 1


def test_runs_that_differ_in_more_than_the_seed_are_not_averaged(finish, tables):
    finish("method=sug method.alignment_weight=7", 60)
    finish("method=sug method.alignment_weight=8", 70, seed=1)
    finish("method=sug method.alignment_weight=8.0", 72, seed=2)
    assert listed(*tables()) == [("method.alignment_weight=7", (60,)), ("method.alignment_weight=8", (70, 72))]


def test_seeds_from_before_an_edit_leave_the_table(finish, tables):
    finish(BOARD, 50)
    finish(BOARD, 51, seed=1)
    finish(BOARD, 90, code="edited")
    table, rest = tables()
    assert line(table, "Source only")[M_S, "overall"].values == (90,) and listed(rest) == [("", (50, 51))]


def test_adaptation_reads_each_target_from_its_own_run_and_averages_whole_seeds_only(finish, tables):
    finish(f"{BOARD} method=dann target=shapenet", 60)
    finish(f"{BOARD} method=dann target=scannet", 40)
    finish(f"{BOARD} method=dann target=shapenet", 80, seed=1)
    (table,) = tables()
    cells = line(table, "DANN", "adaptation")
    assert [cells[column, "overall"].values for column in table.columns] == [(60, 80), (30,), (45,)]
    assert "30.0 (n=1)" in next(row for row in table.grid().rows if row[0] == "DANN")


def test_pdgs_tables_report_the_last_five_and_supervised_rows_the_targets_own_run(finish, tables):
    finish("experiment=pdg_table2 method=pdg", 60)
    finish("experiment=pdg_table2 method=source_only", 90)
    (table,) = tables("pdg_table2")
    assert [line(table, "PDG")[M_S, measure].mean for measure in ("overall", "oracle")] == [61, 65]
    assert line(table, "Supervised")[M_S, "overall"].mean == 90
    assert (M_S, "overall") not in line(table, "Source only")


@pytest.mark.parametrize("official", [True, False])
def test_published_figures_stand_beside_official_data_alone(finish, tables, official):
    finish("experiment=sug_table2 method=sug", official=official)
    (table,) = tables("sug_table2", trust_official=True)
    text = [cell for row in table.grid().rows for cell in row]
    assert all((each in text) == official for each in ("64.3", "84.8")) and "GAST" in text
    assert len(table.columns) == 9
    if official:
        assert line(table, "SUG", "PointNet")["M → S*", "published"].values == (40.7,)


def test_data_that_cannot_be_checked_is_official_only_on_request(finish, tables):
    finish("experiment=pdg_table3", official=None, domains=("modelnet", "scanobjectnn"), job=-1)
    assert "published" not in tables("pdg_table3")[0].measures
    cells = line(tables("pdg_table3", trust_official=True)[0], "PDG")
    assert cells["M → SO", "published oracle"].values == (69.4,)


def test_a_damaged_file_is_named_and_the_rest_reported(finish, tables, capsys):
    finish(BOARD)
    (finish(BOARD, seed=1) / "results.json").write_text("{")
    assert len(tables()[0].runs) == 1
    assert "run1/results.json is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("common", ["experiment=leaderboard", ""], ids=["experiment", "plain"])
def test_pretrained_rows_are_marked_in_every_format(finish, tmp_path, common):
    finish(f"{common} method=source_only augment=standard", score=61, weights="lab/net")
    finish(f"{common} method=sug", score=72)
    out = Report(tmp_path).write()
    for name, mark in [("md", "†"), ("tex", r"\dag{}"), ("html", "†")]:
        text = (out / f"report.{name}").read_text(encoding="utf-8")
        assert f"{mark} The backbone is pretrained on outside data: lab/net." in text
        rows = text.split("<tr" if name == "html" else "\n")
        marked = [next(mark in row for row in rows if score in row) for score in ("61.0", "72.0")]
        assert marked == [True, False]
    rows = csv.DictReader((out / "report.csv").read_text(encoding="utf-8").splitlines())
    assert {(row["mean"], row["pretrained"]) for row in rows} > {("61.0", "lab/net"), ("72.0", "")}


def test_the_page_has_every_domain_s_calibration_error(finish, tmp_path):
    finish(BOARD)
    page = (Report(tmp_path).write() / "report.html").read_text(encoding="utf-8")
    assert page.count("<td>75.0<td>0.125") == len(DOMAINS)
    assert "Wrongly classified" not in page


@pytest.fixture
def answer(finish):
    """A run that gets the first `right` of 100 objects right in every domain, and calls the others `wrong`."""

    def write(overrides, right, seed=0, wrong="b", prefix="object", domains=DOMAINS):
        folder = finish(overrides, right, seed, domains=domains)
        results = json.loads((folder / RESULTS).read_bytes())
        confusion = [[right, 100 - right], [0, 0]] if wrong == "b" else [[right, 0, 100 - right], [0, 0, 0]]
        for scores in results["accuracy"].values():
            scores |= {"overall": right, "class_mean": right, "count": 100, "confusion": confusion}
        write_json(folder / RESULTS, results)
        rows = [(name, f"{prefix}{n}", "a", "a" if n < right else wrong) for name in domains for n in range(100)]
        write_csv(folder / PREDICTIONS, [("domain", "object", "class", "predicted"), *rows])
        return folder

    return write


def compared(table, key=(M_S, "overall")):
    return {each.labels[0]: (each.differences.get(key), key in each.best) for each in table.lines if each.cells}


def test_rows_are_paired_with_the_baseline_and_bold_marks_the_best_and_its_ties(answer, tables):
    for seed, (method, right) in itertools.product((0, 1), {"source_only": 50, "sug": 70, "pdg": 71}.items()):
        answer(f"experiment=leaderboard method={method}", right + seed, seed)
    (table,) = tables()
    rows = compared(table)
    assert {name: best for name, (_, best) in rows.items()} == {"Source only": False, "SUG": True, "PDG": True}
    # They differ on 20 of 100 objects: 1.96 standard errors are 7.9 points. Unpaired, they would be 13.3.
    assert rows["Source only"][0] is None and rows["SUG"][0].interval == pytest.approx((12.1, 27.9), abs=0.8)
    # The objects of two domains are independent.
    assert compared(table, ("Average", "overall"))["SUG"][0].interval == pytest.approx((14.4, 25.6), abs=0.6)
    assert next(row for row in table.grid().rows if row[0] == "SUG")[table.grid().header.index("Validation")] == (
        "90.5 ± 0.5"
    )
    assert compared(*tables(baseline="PDG"))["SUG"][0].values == (-1, -1)


def test_every_format_has_the_bold_the_differences_and_a_label(answer, tmp_path, capsys):
    answer(BOARD, 50)
    answer("experiment=leaderboard method=sug", 70)
    main(["report", str(tmp_path)])
    texts = {name: (tmp_path / f"report/report.{name}").read_text("utf-8") for name in ("md", "tex", "html", "csv")}
    texts["terminal"] = capsys.readouterr().out
    for name, bold in {"md": "**{}**", "tex": r"\textbf{{{}}}", "html": "<strong>{}<", "terminal": "*{}"}.items():
        assert bold.format("70.0") in texts[name] and bold.format("50.0") not in texts[name]
        assert "+20.0" in texts[name] and "One seed: the interval covers the objects alone" in texts[name]
    assert r"\label{tab:leaderboard}" in texts["tex"] and r"\label{tab:leaderboard-differences}" in texts["tex"]
    row = next(row for row in csv.DictReader(texts["csv"].splitlines()) if row["difference"])
    assert (row["baseline"], row["best"], row["validation"]) == ("Source only", "1", "90.0")
    assert float(row["difference_low"]) < float(row["difference"]) == 20 < float(row["difference_high"])
    with pytest.raises(SystemExit, match=r"Unknown baseline 'Sug'.*SUG"):
        main(["report", str(tmp_path), "--baseline", "Sug"])


@pytest.mark.parametrize("flaw", ["missing", "stale", "other objects"])
def test_without_the_same_objects_there_is_no_interval_and_no_bold(answer, tables, flaw):
    baseline = answer(BOARD, 50)
    folder = answer("experiment=leaderboard method=sug", 70, prefix="other" if flaw == "other objects" else "object")
    if flaw == "missing":
        (folder / PREDICTIONS).unlink()
    elif flaw == "stale":
        shutil.copy(baseline / PREDICTIONS, folder)
    gap, best = compared(*tables())["SUG"]
    assert (gap.text(), best) == ("+20.0", False)


def test_a_rejection_counts_as_wrong(answer, tables, tmp_path):
    answer(BOARD, 50)
    answer("experiment=leaderboard method=sug", 70)
    misclassified = compared(*tables())["SUG"]
    shutil.rmtree(tmp_path / "deep/run1")
    answer("experiment=leaderboard method=sug", 70, wrong="unknown")
    assert compared(*tables())["SUG"] == misclassified and misclassified[0].interval
    answer("experiment=leaderboard method=sug", 60, seed=1)
    assert tables()[0].confusions[-1].counts == [[130, 40, 30], [0, 0, 0]]
    assert "<th>a<th>b<th>unknown<tbody>" in (Report(tmp_path).write() / "report.html").read_text(encoding="utf-8")


def test_a_row_meets_the_baseline_of_its_backbone_and_a_supervised_row_is_no_rival(answer, tables):
    for backbone, right in {"pointnet": 40, "dgcnn": 60}.items():
        answer(f"experiment=sug_table2 method=source_only backbone={backbone}", right)
        answer(f"experiment=sug_table2 method=sug backbone={backbone}", right + 5)
    gaps = [(each.baseline, each.differences[M_S, "overall"].mean) for each in tables()[0].lines if each.differences]
    assert gaps == [("Source only, PointNet", 5), ("Source only, DGCNN", 5)]

    for method, right in {"source_only": 95, "pdg": 70, "metasets": 50}.items():
        answer(f"experiment=pdg_table2 method={method}", right)
    assert [name for name, (_, best) in compared(*tables("pdg_table2")).items() if best] == ["PDG"]


def test_plain_runs_are_compared_if_they_have_the_same_source(answer, tables):
    answer("method=source_only", 50)
    answer("method=sug", 70)
    answer("method=pdg source=scannet", 90)
    (table,) = tables()
    gaps = {each.labels[1]: gap.mean for each in table.lines for gap in each.differences.values()}
    assert gaps == {"sug": 20}


def test_training_curves_show_each_run_and_no_target(finish, tables, tmp_path):
    for seed in (0, 1):
        rows = [{"epoch": n, "loss": seed + 1 / n, "val_accuracy": n, "tracked/scannet/overall": 9} for n in (1, 2)]
        write_metrics(finish(BOARD, seed=seed), rows)
    finish(BOARD, seed=2)
    ((title, figure),) = training_curves(tables()[0].scorings)
    drawn = [sorted([*curve.get_ydata()] for curve in ax.lines) for ax in figure.axes]
    assert drawn == [[[1, 0.5], [2, 1.5]], [[1, 2], [1, 2]]]
    assert f'alt="Training curves. {title}"' in (Report(tmp_path).write() / "report.html").read_text(encoding="utf-8")
