"""The jobs of the shipped experiments. Listing them reads no data."""

import statistics

import pytest
import torch

from pointdg.config.compose import Composer, compose
from pointdg.config.experiments import load_experiment, table_names
from pointdg.config.overrides import combinations
from pointdg.errors import UserError
from pointdg.report.tabulate import paper_columns
from pointdg.specs import build
from pointdg.sweeps.expansion import table_requests
from pointdg.sweeps.loaded import Benchmarks

COMPOSE = Composer()


def configs(name, *overrides):
    (given,) = combinations(overrides)
    return [request.config for request in table_requests(load_experiment(name, COMPOSE), given, COMPOSE, Benchmarks())]


def domains(config):
    return *config["data"]["sources"], config["target"]


def test_a_job_is_the_single_run_with_the_same_overrides():
    (job,) = configs("leaderboard", "method=dann", "seed=2", "source=shapenet", "target=scannet", "backbone=dgcnn")
    assert job["choices"].pop("experiment") == "leaderboard"
    protocol = ["recipe=none", "data.epoch_counts=clouds", "augment=standard"]
    assert job == compose([*protocol, "method=dann", "seed=2", "source=shapenet", "target=scannet"])


def test_sugs_rows_all_train_as_sug():
    jobs = configs("sug_table2", "source=modelnet", "method=source_only")
    assert [job["seed"] for job in jobs] == [0, 0, 1, 1, 2, 2]
    assert [(job["choices"]["recipe"], job["choices"]["augment"], job["data"]["align"]) for job in jobs[:2]] == [
        ("sug_release_pointnet", "turn", False),
        ("sug_release_dgcnn", "turn", True),
    ]
    assert [(job["head"]["norm"], job["head"]["dropout"], job["optimizer"]["lr"]) for job in jobs[:2]] == [
        ("none", [0.7, 0.7], 1e-4),
        ("layer", [0.4, 0.4], 1e-3),
    ]
    assert {job["data"]["dense_points"] for job in jobs} == {2048}


def test_every_row_runs():
    assert not [row for name in table_names(COMPOSE) for row in load_experiment(name, COMPOSE).rows if row.quoted]


@pytest.mark.parametrize(("overrides", "axis"), [([], 0), (["data.align=true"], 2)])
def test_unaligned_clouds_are_turned_about_x(overrides, axis):
    job = configs("sug_table7", *overrides)[0]
    points = torch.randn(8, 16, 3)
    turned = build(job["augment"] | {"jitter": 0.0})(points)
    assert [torch.allclose(turned[..., each], points[..., each]) for each in range(3)] == [
        each == axis for each in range(3)
    ]


def test_pdgs_rows_use_the_whole_split_unless_they_need_validation():
    jobs = configs("pdg_table1", "seed=0", "source=shapenet", "backbone=pointnet")
    assert [job["data"]["val_fraction"] for job in jobs] == [0, 0.1, 0]
    assert {(job["selection"], job["track_targets"], job["data"]["num_points"]) for job in jobs} == {
        ("last", True, 2048)
    }
    _, metasets, pdg = jobs
    assert [job["augment"]["corruption"]["occlusion_cells"] for job in (metasets, pdg)] == ["strips", "bands"]
    assert (metasets["trainer"]["max_epochs"], pdg["model"]["template_std"]) == (200, 0.038)


def test_pdgs_ablations_need_no_files_that_are_given_out_on_request(tmp_path):
    (job,) = configs("pdg_table3", "seed=0", "method=source_only", f"data.root={tmp_path}")
    assert Benchmarks()(job).targets(["modelnet"]) == ["scanobjectnn"]


def test_toys_domains_stand_in_and_adaptation_has_a_job_per_target():
    assert [*map(domains, configs("sug_table4", "benchmark=toy", "seed=0", "method=source_only"))] == [
        *(("cad_round", None), ("scan", None)),
        ("cad_boxy", None),
    ]
    jobs = configs("sug_table4", "benchmark=toy", "seed=0", "method=pointdan")
    assert [*map(domains, jobs)] == [("cad_boxy", "cad_round"), ("cad_boxy", "scan")]


def test_an_override_beats_a_fixed_setting_and_reaches_the_rows_that_have_it():
    jobs = configs("sug_table2", "seed=7", "source=scannet", "backbone=dgcnn", "data.align=false", "method.warmup=0.5")
    assert [job["method"].get("warmup") for job in jobs] == [None] * 5 + [0.5]
    assert not any(job["data"]["align"] for job in jobs)


def test_a_choice_that_no_row_has_is_refused():
    with pytest.raises(UserError, match=r"no row with backbone=kpconv\. Choose from: pointnet, dgcnn"):
        configs("sug_table2", "backbone=kpconv")


def test_sweep_syntax():
    points = combinations(["seed=range(2)", "data.root=a,b (1)", "source=é,x y", "head.widths=[8,4]"])
    assert [(point["seed"], point["source"]) for point in points] == [
        (f"seed={seed}", f"source={name}") for seed in (0, 1) for name in ("é", "x y")
    ]
    assert (points[0]["data.root"], points[0]["head.widths"]) == ("data.root=a,b (1)", "head.widths=[8,4]")


@pytest.mark.parametrize("name", [name for name in table_names(Composer()) if load_experiment(name, COMPOSE).trains])
def test_published_figures_agree_with_their_published_averages(name):
    experiment = load_experiment(name, COMPOSE)
    columns = paper_columns(experiment)
    for figures in filter(None, (each for row in experiment.rows for each in (row.published, row.published_oracle))):
        by_pairs = {column.pairs: figure for column, figure in zip(columns, figures, strict=True) if not column.only}
        for pairs, figure in by_pairs.items():
            parts = [by_pairs.get((pair,)) for pair in pairs]
            assert None in parts or statistics.fmean(parts) == pytest.approx(figure, abs=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows: [{label: a, setings: {}}]", "Unknown setting 'rows.0.setings'"),
        ("rows: [{label: [a, b]}]", "one label for each"),
        ("rows: [{label: a, settings: {data: {align: false}}}]", "data.align, not nested"),
        ("rows: [{label: a, settings: {seed: 1}}]", "sets seed itself"),
        ("seeds: 3\nrows: [{label: a}]", "seeds must be a list"),
        ("title: nothing", "rows is missing"),
        ("rows: [", "mine.yaml"),
        ("- a list", "mine.yaml"),
    ],
)
def test_a_faulty_file_is_named(tmp_path, text, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_experiment("mine", Composer(tmp_path))
