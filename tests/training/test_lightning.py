"""What someone who knows Lightning types."""

import ast
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback, Trainer
from torch.utils.data import DataLoader, TensorDataset

import pointdg
from pointdg.config.compose import compose
from pointdg.inference.checkpoint import Checkpoint
from pointdg.methods.base import Method
from pointdg.runs import read_metrics
from pointdg.training.building import build_trainer

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|logging interval|LeafSpec)")
PLAIN = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


@pytest.fixture
def trainers(monkeypatch):
    made, construct = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda self, **settings: made.append(self) or construct(self, **settings))
    return made


@pytest.mark.parametrize(
    ("chosen", "kind"),
    [
        ("optimizer=sgd", torch.optim.SGD),
        ("optimizer=adamw", torch.optim.AdamW),
        ("+optimizer._target_=torch.optim.SGD", torch.optim.SGD),
        ("optimizer._target_=torch.optim.RMSprop", torch.optim.RMSprop),
    ],
)
def test_the_optimizer_is_the_one_named_and_a_run_has_one_trainer(train, trainers, chosen, kind):
    train(chosen, "optimizer.weight_decay=0.25")
    (trainer,) = trainers
    assert type(trainer.optimizers[0]) is kind and trainer.optimizers[0].defaults["weight_decay"] == 0.25


@pytest.mark.parametrize("method", ["method=source_only", "method=pointdan model.nodes=4"])
@pytest.mark.parametrize(
    ("chosen", "rates"),
    [
        ("optimizer.final_lr=0", [(1 + math.cos(math.pi * epoch / 4)) / 2 for epoch in range(4)]),
        ("scheduler=step scheduler.step_size=1 scheduler.gamma=0.5 optimizer.final_lr=2e-4", [1, 0.5, 0.25, 0.2]),
        ("scheduler=one_cycle scheduler.warmup=0.5 optimizer.final_lr=0", [0.04, 0.52, 1, 0.5]),
        ("scheduler=none", [1] * 4),
        ("scheduler=none +scheduler._target_=torch.optim.lr_scheduler.StepLR +scheduler.step_size=2", [1, 1, 0.1, 0.1]),
    ],
)
def test_the_schedule_is_the_one_named(train, tmp_path, method, chosen, rates):
    train(*method.split(), *chosen.split(), "trainer.max_epochs=4", output_dir=tmp_path)
    assert [1000 * row["lr"] for row in read_metrics(tmp_path)] == pytest.approx(rates)


def test_the_users_callbacks_and_loggers_run(train, tmp_path):
    train(
        "+callbacks.mine._target_=pytorch_lightning.callbacks.ModelCheckpoint",
        "+callbacks.mine.dirpath=${hydra:runtime.output_dir}/mine",
        "+trainer.callbacks=[{_target_:pytorch_lightning.callbacks.LearningRateMonitor}]",
        "+trainer.logger={_target_:pytorch_lightning.loggers.CSVLogger,save_dir:'${output_dir}',name:second}",
        "+trainer.log_every_n_steps=1",
        "logger=tensorboard",
        output_dir=tmp_path,
    )
    assert any(tmp_path.glob("mine/*.ckpt")) and any(tmp_path.glob("tensorboard/events.*"))
    header = (tmp_path / "second/version_0/metrics.csv").read_text().splitlines()[0].split(",")
    assert {"lr-Adam", "loss", "val_accuracy", "test/scan/overall"} <= {*header}


def test_early_stopping_stops(train):
    frozen = "callbacks.early_stopping.patience=1", "+callbacks.early_stopping.min_delta=100"
    results = train("callbacks=[early_stopping,weight_averaging]", *frozen, "trainer.max_epochs=9")
    assert results["selection"]["epochs_trained"] == 2


@pytest.mark.parametrize("selection", ["last", "source_val"])
def test_the_averaged_weights_are_kept_and_tracked(train, tmp_path, monkeypatch, selection):
    steps = []
    weights = lambda method: method.model.head.classes.bias.detach().clone()  # noqa: E731
    monkeypatch.setattr(Callback, "on_train_batch_end", lambda _, __, method, *___: steps.append(weights(method)))
    overrides = "callbacks=weight_averaging", "track_targets=true", "trainer.max_epochs=1", "optimizer.lr=0.1"
    results = train(*overrides, f"selection={selection}", output_dir=tmp_path)
    first, second = steps[0], steps[-1]
    torch.testing.assert_close(Checkpoint.read(tmp_path).state_dict["head.classes.bias"], first.lerp(second, 9 / 11))
    assert results["tracked"]["scan"]["oracle"]["overall"] == results["accuracy"]["scan"]["overall"]


def test_only_validated_epochs_are_chosen(train, tmp_path):
    results = train("+trainer.check_val_every_n_epoch=2", "trainer.max_epochs=5", output_dir=tmp_path)
    assert [row["epoch"] for row in read_metrics(tmp_path) if "val_accuracy" in row] == [2, 4]
    assert results["selection"]["epoch"] in (2, 4)


def test_gradients_are_clipped_in_bfloat16(train, monkeypatch):
    norms = []
    note = lambda method, *_: norms.append(torch.nn.utils.get_total_norm([each.grad for each in method.parameters()]))  # noqa: E731
    monkeypatch.setattr(Method, "on_train_batch_end", note)
    train("trainer.precision=bf16-mixed", "+trainer.gradient_clip_val=0.01")
    assert norms == pytest.approx([0.01] * 4, rel=1e-3)


def test_any_method_can_draw_classes_equally(train, trainers):
    train("method=sug", "method.balanced=true")
    assert trainers[0].train_dataloader.balanced


@pytest.mark.parametrize("method", ["sug", "metasets", "pointdan"])
def test_a_method_and_its_data_work_in_a_plain_trainer(build, method):
    module, data = build(f"method={method}")
    trainer = Trainer(max_epochs=1, limit_train_batches=2, **PLAIN)
    trainer.fit(module, datamodule=data)
    assert trainer.callback_metrics.keys() >= {"loss", "lr", "val_accuracy"}
    scans = data.tests["scan"]
    chances = torch.cat(trainer.predict(module, datamodule=data)[-1])
    torch.testing.assert_close(chances, module.eval()(scans.points()).softmax(1))
    (accuracy,) = trainer.test(module, datamodule=data, verbose=False)[-1].values()
    assert accuracy == pytest.approx(100 * (chances.argmax(1).numpy() == scans.labels).mean())


def test_a_method_learns_from_an_ordinary_dataloader(build):
    module, data = build("optimizer.lr=0.01")
    (objects,) = data.groups
    loader = DataLoader(TensorDataset(objects.points(), torch.from_numpy(objects.labels)), 14, shuffle=True)
    trainer = Trainer(max_epochs=15, **PLAIN)
    trainer.fit(module, loader)
    assert trainer.test(module, loader, verbose=False)[0]["test_accuracy"] > 50


@pytest.mark.parametrize("max_epochs", [None, 160])
def test_the_schedule_ends_with_max_steps(build, max_epochs):
    module, data = build("optimizer.final_lr=0")
    trainer = Trainer(max_epochs=max_epochs, max_steps=8, limit_train_batches=2, **PLAIN)
    trainer.fit(module, datamodule=data)
    assert trainer.callback_metrics["lr"].item() == pytest.approx(1e-3 * (1 + math.cos(0.75 * math.pi)) / 2)


def test_settings_may_be_python_values(train, trainers):
    train(trainer={"gradient_clip_val": 2.0}, optimizer={"_target_": "torch.optim.SGD", "momentum": np.float32(0.5)})
    assert (trainers[0].gradient_clip_val, trainers[0].optimizers[0].defaults["momentum"]) == (2, 0.5)


def test_a_plateau_schedule_resumes_where_it_was(train, tmp_path, monkeypatch):
    plateau = "scheduler=none", "+scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau", "trainer.max_epochs=5"
    plateau += "+scheduler.monitor=val_accuracy", "+scheduler.patience=0", "+scheduler.threshold=0.99"
    train(*plateau, output_dir=tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Method, "on_after_backward", lambda method: 1 / (method.current_epoch - 2))
        train(*plateau, output_dir=tmp_path / "resumed")
    train(*plateau, output_dir=tmp_path / "resumed")
    whole, resumed = ([row["lr"] for row in read_metrics(tmp_path / name)] for name in ("whole", "resumed"))
    assert whole == resumed and whole[2] < whole[1]


def test_a_subclass_may_write_its_own_training_step(train, tmp_path, monkeypatch):
    (tmp_path / "own_step.py").write_text(
        "from pointdg.methods.base import Method\n"
        "class Own(Method):\n"
        "    def training_step(self, batch, batch_idx):\n"
        "        loss = self.cross_entropy(self(batch.points), batch.labels)\n"
        "        self.log('mine', loss, on_step=False, on_epoch=True, batch_size=1)\n"
        "        return loss\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    train("method._target_=own_step.Own", output_dir=tmp_path / "run")
    assert all(row["loss"] == pytest.approx(row["mine"]) for row in read_metrics(tmp_path / "run"))


def test_a_log_gets_the_device_and_a_line_an_epoch(train, capsys):
    train("trainer.enable_progress_bar=true")
    lines = capsys.readouterr().out.splitlines()
    assert [line[:15] for line in lines] == ["Training on cpu", "Epoch 1/2: loss", "Epoch 2/2: loss"]


def test_the_chosen_gpu_is_the_one_used(monkeypatch):
    from pytorch_lightning.accelerators import cuda

    from pointdg.config.compose import compose
    from pointdg.training.devices import devices

    monkeypatch.setattr(cuda, "num_cuda_devices", lambda: 4)
    monkeypatch.setattr("lightning_fabric.accelerators.cuda.num_cuda_devices", lambda: 4)
    assert devices(compose(["trainer.devices=[3]"])) == [torch.device("cuda:3")]


def test_imports_point_downward():
    order = (
        "ops transforms data backbones models losses methods inference config training report figures sweeps commands"
    )
    layers, package = order.split(), Path(pointdg.__file__).parent
    for rank, layer in enumerate(layers):
        for path in (package / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("pointdg."):
                    assert node.module.split(".")[1] not in layers[rank + 1 :], path


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16-mixed"), (False, "32-true")])
def test_automatic_precision_is_bfloat16_only_where_the_processor_has_it(
    tiny, monkeypatch, tmp_path, native, precision
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert build_trainer(compose(tiny("trainer.precision=auto")), tmp_path).precision == precision


def test_an_epoch_can_be_longer_than_the_source(build):
    method, data = build("data.epoch_steps=15")
    trainer = Trainer(max_epochs=1, limit_val_batches=0, **PLAIN)
    trainer.fit(method, datamodule=data)
    assert trainer.global_step == 15 > len(data.groups[0]) / data.batch_size
