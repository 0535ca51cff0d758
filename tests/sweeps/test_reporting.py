"""Reports of made-up results.json files, whose configs are real."""

import itertools
import shutil

import pytest

from pointdg.runs import write_results
from pointdg.specs import digest
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.overrides import combinations
from pointdg.sweeps.reporting import Report

COMPOSE = Composer()
DOMAINS = ("modelnet", "shapenet", "scannet")
BOARD = "backbone=pointnet recipe=none data.epoch_counts=clouds"
SUG = "method=sug backbone=pointnet data.align=false track_targets=true"
PDG = "method=pdg selection=last data.val_fraction=0.0 track_targets=true"
M_S, M_SCAN = "modelnet → shapenet", "modelnet → scannet"


@pytest.fixture
def finish(tmp_path):
    """Writes a run that scores `score` on shapenet, and ten less on scannet."""
    numbers = itertools.count()

    def write(
        overrides, score=50, seed=0, source="modelnet", data="a", official=False, experiment=None, domains=DOMAINS
    ):
        config = COMPOSE(combinations(overrides.split())[0], seed=seed)
        config["data"]["sources"] = [source]
        config["choices"] |= {"experiment": experiment} if experiment else {}

        def scores(domain, more=0):
            return {"overall": score + more - 10 * (domain == "scannet"), "class_mean": score + more - 20}

        rest = {"per_class": {"a": score}, "confusion": [[1, 1], [0, 2]], "split": "test", "role": "unseen"}
        tracked = [domain for domain in domains if domain != source and config["track_targets"]]
        splits = {
            f"{name}/test": {"objects": 4, "fingerprint": digest(data, config["data"]["align"])} for name in domains
        }
        results = {
            "id": digest(config | {"choices": None}, data),
            "setting": "adaptation" if config["target"] else "generalization",
            "classes": ["a", "b"],
            "accuracy": {domain: scores(domain) | rest for domain in domains},
            "unscored": {},
            "tracked": {domain: {"last_five": scores(domain, 1), "oracle": scores(domain, 5)} for domain in tracked},
            "data": {"fingerprint": digest(splits, source, config["target"]), "official": official, "splits": splits},
            "config": config,
        }
        write_results(folder := tmp_path / "deep" / f"run{next(numbers)}", results)
        return folder

    return write


@pytest.fixture
def tables(tmp_path):
    return lambda *only, **settings: Report(tmp_path, COMPOSE, only, **settings).tables


def line(table, *labels):
    (found,) = [line for line in table.lines if line.labels[: len(labels)] == labels]
    return found.cells


def test_runs_are_placed_by_their_settings_and_averaged_over_seeds(finish, tables, tmp_path):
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


def test_another_backbone_has_its_own_leaderboard(finish, tables):
    finish(BOARD.replace("pointnet", "dgcnn"))
    (table,) = tables()
    assert table.name == "leaderboard" and "Changed from the experiment: backbone=dgcnn" in table.notes


def test_a_tuned_method_is_no_tables_row_and_is_not_averaged_with_another(finish, tables):
    finish(f"{BOARD} method=sug augment=standard method.alignment_weight=7", 60)
    finish(f"{BOARD} method=sug augment=standard method.alignment_weight=8", 70, seed=1)
    (table,) = tables()
    scored = {
        each.labels[4]: each.cells["Accuracy", "overall"].values for each in table.lines if "shapenet" in each.labels
    }
    assert scored == {"method.alignment_weight=7": (60,), "method.alignment_weight=8": (70,)}


def test_an_override_that_is_one_rows_default_keeps_the_table_whole(finish, tables):
    common = "method=sug track_targets=true data.batch_size=32 optimizer.lr=1e-4"
    finish(f"{common} backbone=pointnet data.align=false", experiment="sug_table2")
    finish(f"{common} backbone=dgcnn", experiment="sug_table2")
    (table,) = tables()
    assert table.name == "sug_table2" and len(table.runs) == 2


def test_another_tables_row_does_not_repeat_a_table(finish, tables):
    """A batch of 32 is DGCNN's default, so these runs also agree with Table 2 at data.batch_size=32."""
    finish("method=sug backbone=dgcnn track_targets=true", experiment="sug_table2")
    finish(SUG, experiment="sug_table2")
    finish(f"{SUG} data.batch_size=32", experiment="sug_table10")
    assert [(table.name, len(table.runs)) for table in tables()] == [("sug_table2", 2), ("sug_table10", 2)]
    assert len(tables("sug_table2")) == 1


def test_a_sweeps_own_runs_may_change_its_fixed_settings(finish, tables):
    finish(f"{SUG} data.align=true augment=none method.warmup=0.5", experiment="sug_table7")
    (table,) = tables()
    assert "Changed from the experiment: augment=none data.align=true method.warmup=0.5" in table.notes


def test_adaptation_reads_each_target_from_its_own_run_and_averages_whole_seeds_only(finish, tables):
    finish(f"{BOARD} method=dann target=shapenet", 60)
    finish(f"{BOARD} method=dann target=scannet", 40)
    finish(f"{BOARD} method=dann target=shapenet", 80, seed=1)
    (table,) = tables()
    cells = line(table, "DANN", "adaptation")
    assert [cells[column, "overall"].values for column in table.columns] == [(60, 80), (30,), (45,)]
    assert "30.0 (n=1)" in next(row for row in table.grid().rows if row[0] == "DANN")


def test_pdgs_tables_report_the_last_five_and_supervised_rows_the_targets_own_run(finish, tables):
    finish(PDG, 60)
    finish(PDG.replace("pdg", "source_only"), 90, source="shapenet")
    (table,) = tables("pdg_table2")
    assert [line(table, "PDG")[M_S, measure].mean for measure in ("overall", "oracle")] == [61, 65]
    assert line(table, "Supervised")[M_S, "overall"].mean == 90
    assert (M_S, "overall") not in line(table, "Source only")


@pytest.mark.parametrize("official", [True, False])
def test_published_figures_stand_beside_official_data_alone(finish, tables, official):
    finish(SUG, official=official)
    (table,) = tables("sug_table2", trust_official=True)
    text = [cell for row in table.grid().rows for cell in row]
    assert all((each in text) == official for each in ("64.3", "GAST", "quoted", "84.8"))
    assert len(table.columns) == 9
    if official:
        assert line(table, "SUG", "PointNet")["M → S*", "published"].values == (40.7,)


def test_data_that_cannot_be_checked_is_official_only_on_request(finish, tables):
    finish(f"{PDG} benchmark=sim2real backbone=pointnet", official=None, domains=("modelnet", "scanobjectnn"))
    assert "published" not in tables("pdg_table3")[0].measures
    cells = line(tables("pdg_table3", trust_official=True)[0], "PDG")
    assert cells["M → SO", "published oracle"].values == (69.4,)


def test_a_damaged_file_is_named_and_the_rest_reported(finish, tables, capsys):
    finish(BOARD)
    (finish(BOARD, seed=1) / "results.json").write_text("{")
    assert len(tables()[0].runs) == 1
    assert "run1/results.json is damaged" in capsys.readouterr().err
