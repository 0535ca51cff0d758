import pytest

from pointdg.cli import main
from pointdg.config.compose import Composer, compose
from pointdg.config.overrides import GROUPS


@pytest.mark.parametrize("override", [f"{group}={name}" for group in GROUPS for name in Composer().options(group)])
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
    assert (
        compose(["method=sug", "backbone=pointnet", "optimizer=sgd"])["optimizer"]
        == compose(["optimizer=sgd"])["optimizer"]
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
        ("data.target_split=val", "'test', 'train'"),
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
        ("+optimizer.weight_decy=0", "weight_decy"),
        ("+scheduler.warm_up=0.1", "warm_up"),
        ("+data.batchsize=4", "data.batch_size"),
        ("+colour=red", "Unknown setting 'colour'"),
        ("+head.width=3", "head.widths"),
        ("+method.colour=red", "colour"),
        ("method=sug +method.colour=red", "colour"),
        ("method=sug +method.low.los=hard", "loss, tap"),
        ("+method.num_groups=3", "num_groups"),
        ("+benchmark.root=elsewhere", "root"),
        ("+augment.pose.colour=red", "colour"),
        ("+logger.colour=red", "colour"),
        ("+callbacks.mine.patience=3", "_target_"),
        ("+callbacks.mine._target_=no.such", "no.such"),
        ("plateau.epochs=3", "selection=mmd_plateau"),
        ("data.split.by=geometric", "no sub-domains"),
        ("data.subset.count=3", "data.subset.by"),
        ("scheduler=none optimizer.final_lr=0", "no final rate"),
        ("data.align=false data.up=y", "Remove one"),
        ("data.up={2023:y}", "cad_boxy, cad_round, scan"),
        ("selection=mmd_plateau", "needs an MMD"),
        ("method=sug selection=mmd_plateau method.low.loss=none method.high.loss=none", "needs an MMD"),
        ("+trainer.check_val_every_n_epoch=3", "validate"),
        ("+trainer.sync_batchnorm=true", "own statistics"),
        ("method=pointdan model.nodes=4 +trainer.gradient_clip_val=1", "manual optimization"),
        ("+trainer.val_check_interval=100", "val_check_interval"),
        ("+optimizer.betas=[2,0.9]", "beta"),
        ("callbacks=early_stopping data.val_fraction=0 selection=last", "val_accuracy"),
        (
            "+callbacks.a._target_=pytorch_lightning.callbacks.StochasticWeightAveraging +callbacks.a.swa_lrs=0.1",
            "weight_averaging",
        ),
        ("scheduler=none +scheduler.interval=step", "_target_"),
        ("hydra.job.chdir=true", "can't be honoured"),
        ("hydra.sweep.dir=elsewhere", "Add -m"),
        ("hydra.run.dir=elsewhere", "only one"),
        ("init_from=missing.ckpt", "missing.ckpt"),
    ],
)
def test_a_mistake_gets_the_way_out(tiny, tmp_path, mistake, hint):
    with pytest.raises(SystemExit, match=f"(?s)^Error: .*({hint})"):
        main(["train", *tiny(*mistake.split(), f"output_dir={tmp_path}")])


def test_a_recipe_chooses_its_optimiser_and_schedule_until_the_user_does():
    def chosen(*overrides):
        config = compose(["method=virtual_scan", "backbone=multiview_dinov2", *overrides])
        return [config[group].get("_target_", "").rpartition(".")[2] for group in ("optimizer", "scheduler")]

    assert chosen() == ["AdamW", "OneCycle"]
    assert chosen("optimizer=sgd", "scheduler=step") == ["SGD", "Step"]
    assert chosen("optimizer=adam", "scheduler=none") == ["Adam", ""]
    assert chosen("recipe=none") == ["Adam", "Cosine"]
    own = ["backbone=multiview_dinov2", "scheduler=none", "+scheduler._target_=mine.Schedule"]
    assert compose(["method=virtual_scan", *own])["scheduler"] == {"_target_": "mine.Schedule"}
