"""A Composer reuses what it has read, composed and resolved. Hydra itself is the oracle."""

import pytest
from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from omegaconf import OmegaConf

from pointdg.config.compose import CONF, Composer

RECIPE = """# @package _global_
defaults:
  - override /method: virtual_scan
  - override /backbone: pointnet
  - override /augment: metasets
  - override /calibration: none
optimizer: {lr: 0.007, final_lr: "${.lr}"}
head: {slope: "${method.label_smoothing}"}
"""
GROUPS = ("seed", "method", "backbone", "augment", "calibration", "head", "optimizer", "model")


@pytest.fixture(scope="module")
def conf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conf")
    (folder / "recipe").mkdir()
    (folder / "recipe/mine.yaml").write_text(RECIPE)
    return folder


@pytest.fixture(scope="module")
def compose(conf):
    return Composer(conf)


@pytest.mark.parametrize(
    "overrides",
    [
        "method=sug method.alignment_weight=2 head.widths=[8,4] seed=3",
        "method=sug calibration.augment.corruption.cuts=1",
        "method=sug head.slope=${optimizer.lr} optimizer.lr=0.25",
        "recipe=mine optimizer.lr=0.5 method.label_smoothing=0.3",
        "recipe=mine optimizer.lr=0.2",
        "recipe=mine backbone=dgcnn backbone.width=32",
    ],
)
def test_one_composer_gives_every_config_as_hydra_would(compose, conf, overrides):
    with initialize_config_dir(str(CONF)):
        expected = hydra_compose("config", [*overrides.split(), f"hydra.searchpath=[{conf}]"])
    config = compose(overrides.split())
    assert {key: config[key] for key in GROUPS} == {
        key: value for key, value in OmegaConf.to_container(expected, resolve=True).items() if key in GROUPS
    }


def test_a_recipes_groups_are_the_runs_choices(compose):
    choices = compose(["recipe=mine", "seed=1"])["choices"]
    chosen = [choices[group] for group in ("recipe", "method", "backbone", "augment", "calibration")]
    assert chosen == ["mine", "virtual_scan", "pointnet", "metasets", "none"]


def test_changing_a_config_changes_no_later_one(compose):
    config = compose(["recipe=mine"])
    config["optimizer"]["lr"], config["data"]["split"]["count"] = 9, 9
    again = compose(["recipe=mine"])
    assert (again["optimizer"]["lr"], again["data"]["split"]["count"]) == (0.007, 2)
