"""What someone who knows Hydra types."""

import logging
import subprocess
import sys

import pytest
import yaml

import pointdg
from pointdg.cli import COMMANDS, main
from pointdg.config.compose import compose
from pointdg.errors import UserError
from pointdg.runs import read_results
from pointdg.sweeps.sweep import sweep

OVERLAY = """# @package _global_
defaults:
  - override /method: sug
  - override /optimizer: sgd
  - override /source: cad_round
method: {warmup: 0.5}
optimizer: {lr: 0.03}
"""


@pytest.fixture
def conf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conf/experiment").mkdir(parents=True)
    (tmp_path / "conf/experiment/mine.yaml").write_text(OVERLAY)
    return tmp_path / "conf"


@pytest.mark.parametrize("chosen", ["experiment=mine", "+experiment=mine"])
def test_an_overlay_is_one_run(conf, tiny, chosen):
    main(["train", "-cd", str(conf), chosen, *tiny("optimizer.momentum=0.5", "hydra.run.dir=runs/${seed}")])
    config = read_results(conf.parent / "runs/0")["config"]
    assert (config["method"]["warmup"], config["optimizer"]["lr"], config["optimizer"]["momentum"]) == (0.5, 0.03, 0.5)
    assert (config["choices"]["augment"], config["data"]["sources"]) == ("turn", ["cad_round"])


def test_an_overlay_may_be_a_sweep_with_hydras_folders(conf, tiny):
    hydra = "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}, sweep: {dir: all, subdir: '${hydra.job.num}'}}"
    (conf / "experiment/mine.yaml").write_text(OVERLAY + hydra)
    main(["train", "-cd", str(conf), "experiment=mine", *tiny()])
    assert [read_results(conf.parent / f"all/{number}")["config"]["seed"] for number in (0, 1)] == [1, 2]


def test_sweep_syntax_and_folder(conf, tiny):
    overrides = tiny("optimizer=glob(*,exclude=sgd)", "seed=sort(1,0)", "hydra.sweep.dir=here")
    found = [(job.config["choices"]["optimizer"], job.config["seed"]) for job in sweep(overrides)]
    assert found == [("adam", 0), ("adam", 1), ("adamw", 0), ("adamw", 1)]
    assert len([*conf.parent.glob("here/*/results.json")]) == 4


def test_a_sweep_gives_a_setting_to_the_jobs_that_read_it(conf, tiny):
    jobs = sweep(tiny("method=source_only,sug", "data.split.count=3"), dry_run=True)
    assert [job.config["data"]["split"]["count"] for job in jobs] == [2, 3]
    with pytest.raises(UserError, match="no sub-domains"):
        sweep(tiny("method=source_only,pdg", "data.split.count=3"), dry_run=True)


def test_cfg_info_and_config_name(conf, capsys, monkeypatch):
    # --info leaves a handler on the root logger, whose stream capsys then closes.
    monkeypatch.setattr(logging.root, "handlers", [])

    def shown(*arguments):
        main(["train", "-cd", str(conf), *arguments])
        return capsys.readouterr().out

    (conf / "other.yaml").write_text("defaults: [config, {override method: pdg}, _self_]\nseed: 5\n")
    config = yaml.safe_load(shown("--config-name", "other", "--cfg", "job"))
    assert (config["seed"], config["model"]["parts"]) == (5, 8)
    assert yaml.safe_load(shown("optimizer=sgd", "--cfg", "job", "--resolve", "-p", "optimizer"))["momentum"] == 0.9
    assert yaml.safe_load(shown("hydra.run.dir=x", "--cfg", "hydra"))["hydra"]["run"]["dir"] == "x"
    assert "recipe/sug_dgcnn" in shown("method=sug", "--info", "defaults")


def test_a_key_of_ones_own_is_kept_only_for_interpolation():
    assert compose(["+wide=48", "backbone.width=${wide}"])["backbone"]["width"] == 48


def test_a_file_that_would_be_hidden_is_refused(conf):
    (conf / "method").mkdir()
    (conf / "method/sug.yaml").write_text("warmup: 0.3")
    with pytest.raises(UserError, match=r"sug\.yaml has the name of one of pointdg's"):
        compose(["method=sug"], conf)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_a_config_dir_and_gives_the_version(command, capsys):
    for flag, expected in (("--help", "--config-dir"), ("--version", pointdg.__version__)):
        with pytest.raises(SystemExit):
            main([command, flag])
        assert expected in capsys.readouterr().out


def test_train_works_inside_another_hydra_app(conf, tiny):
    (conf / "config.yaml").write_text("mine: ${hydra:job.name}")
    script = f"""
import hydra, pointdg

@hydra.main("conf", "config")
def main(config):
    pointdg.train(*{tiny()}, output_dir="inner")
    assert config.mine == "app" == hydra.core.utils.JobRuntime().get("name")
    assert list(hydra.compose("config")) == ["mine"]

main()
"""
    (conf.parent / "app.py").write_text(script)
    subprocess.run([sys.executable, "app.py"], check=True)
    assert read_results(conf.parent / "inner")["accuracy"]
