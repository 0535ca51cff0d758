import pytest

from pointdg.cli import main
from pointdg.experiment.config import GROUPS, compose, options


@pytest.mark.parametrize("override", [f"{group}={name}" for group in GROUPS for name in options(group)])
def test_every_option_composes(override):
    group, name = override.split("=")
    assert compose([override])["choices"][group] == name


def test_recipes_give_each_paper_its_settings_and_overrides_win():
    sug = compose(["method=sug", "backbone=pointnet"])
    assert (sug["backbone"]["t_nets"], sug["optimizer"]["lr"], sug["data"]["batch_size"]) == (True, 1e-4, 64)
    common = compose(["method=sug", "backbone=pointnet", "recipe=none", "augment=standard"])
    assert all(
        common[key] == compose(["backbone=pointnet"])[key] for key in ("backbone", "optimizer", "augment", "data")
    )
    assert compose(["method=sug", "trainer.max_epochs=3"])["trainer"]["max_epochs"] == 3


@pytest.mark.parametrize("name", ["modelnet", "2024", "my scans", "büro(1)", "it's"])
def test_any_domain_name_and_path_is_taken_as_typed(name):
    config = compose([f"source={name}", f"data.root=/tmp/{name}"])
    assert (config["data"]["sources"], config["data"]["root"]) == ([name], f"/tmp/{name}")


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        ("method=sugg", "source_only, sug"),
        ("recipe=sug", "sug_dgcnn"),
        ("metod=sug", "method"),
        ("trainer.max_epoch=3", "trainer.max_epochs"),
        ("source=boxy", "cad_boxy, cad_round, scan"),
        ("source=[cad_boxy,scan]", "data.sources"),
        ("seed=0,1", "multirun|-m"),
        ("data.batch_size=1", "at least 2"),
        ("data.target_split=val", "test, train"),
        ("data.val_fraction=0", "selection=last"),
        ("trainer.accelerator=abacus", "cpu"),
        ("+trainer.colour=red", "colour"),
        ("+backbone.colour=red", "colour"),
        ("target=scan", "Remove target"),
        ("method=dann", "target=NAME"),
        ("method=dann target=cad_boxy", "cad_round, scan"),
        ("method=sug method.low.tap=backbone9", "backbone5, head1"),
        ("method=sug method.warmup=x", "warmup.*float"),
        ("method=metasets augment=standard", "augment=metasets"),
        ("init_from=missing.ckpt", "missing.ckpt"),
    ],
)
def test_a_mistake_gets_the_way_out(tiny, tmp_path, mistake, hint):
    with pytest.raises(SystemExit, match=f"(?s)^Error: .*({hint})"):
        main(["train", *tiny(*mistake.split(), f"output_dir={tmp_path}")])
