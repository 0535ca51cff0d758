"""Training from CUDA graphs is the same training."""

import pytest
import torch
from pytorch_lightning import Callback, Trainer
from torch import nn

from pointdg.data.batches import make_batch
from pointdg.methods.replayed import ReplayedLosses, _Caller, _WithGradients
from pointdg.ops.replay import Replay, settings_of
from pointdg.transforms.pose import Pose

on_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
TARGET = "target=scan"
CASES = [
    *(f"method=source_only augment={name}" for name in ("standard", "metasets", "pointwolf", "rsmix")),
    *(f"method=pdg backbone={name}" for name in ("pointnet", "dgcnn", "pointmlp", "point_transformer", "kpconv")),
    *(f"method=virtual_scan backbone={name}" for name in ("multiview", "multiview_dinov2")),
    "method=sug method.warmup=0.5 backbone.t_nets=true",
    "method=metasets method.tasks_per_step=2",
    *(f"method={name} {TARGET}" for name in ("dann", "rs", "defrec", "glrv")),
]


class Steps(Callback):
    """Notes each step's loss and gradients, and whether graphs made its batch and its loss."""

    def __init__(self, change):
        self.change, self.losses, self.gradients, self.replayed = change, [], [], []

    def on_train_batch_start(self, trainer, method, batch, index):
        self.change(method, trainer.global_step)

    def on_before_optimizer_step(self, trainer, method, optimizer):
        self.gradients.append(torch.cat([p.grad.flatten() for p in method.parameters() if p.grad is not None]))

    def on_train_batch_end(self, trainer, method, outputs, batch, index):
        self.losses.append(outputs["loss"])
        self.replayed.append(bool(trainer.datamodule.replay.graph and method._replayed.replay.graph))


@pytest.fixture
def both(build, monkeypatch):
    """Whether each step was replayed, once it is shown that all equal those of a run without graphs."""

    def fit(graphs, overrides, change, settings):
        monkeypatch.setenv("POINTDG_CUDA_GRAPHS", graphs)
        # Weights that stay put, since the order of atomic sums would part two runs that learn.
        method, data = build("optimizer=sgd", "optimizer.lr=1e-12", "optimizer.final_lr=0", *overrides.split())
        data.steps, steps = 16, Steps(change)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        Trainer(accelerator="cuda", devices=1, max_epochs=2, callbacks=[steps], **quiet, **settings).fit(method, data)
        return steps, method.state_dict()

    def compare(overrides, change=lambda method, step: None, tolerance=1e-3, **settings):
        (ours, state), (plain, plain_state) = (fit(graphs, overrides, change, settings) for graphs in "10")
        assert not any(plain.replayed)
        torch.testing.assert_close(ours.losses, plain.losses, rtol=tolerance, atol=1e-5)
        torch.testing.assert_close(state, plain_state, rtol=tolerance, atol=1e-4)
        for got, wanted in zip(ours.gradients, plain.gradients, strict=True):
            assert (got - wanted).norm() <= 10 * tolerance * wanted.norm()
        return ours.replayed

    return compare


@on_a_card
@pytest.mark.parametrize("overrides", CASES)
def test_replayed_steps_are_the_plain_ones(both, overrides):
    assert both(overrides)[-1]


@on_a_card
def test_lightnings_settings_hold(both):
    assert both("method=pdg", tolerance=1e-2, precision="bf16-mixed")[-1]
    assert both("method=pdg", accumulate_grad_batches=2, gradient_clip_val=0.1)[-1]
    assert not any(both("method=source_only", detect_anomaly=True))


@on_a_card
def test_a_callbacks_changes_hold(both):
    def change(method, step):
        if step == 20:
            method.label_smoothing = 0.3
            method.model.head.requires_grad_(False)
            method.augment.pose.scale = (2.0, 3.0)

    replayed = both("method=source_only", change)
    assert replayed[19] and not replayed[21] and replayed[-1]


@on_a_card
def test_work_that_waits_for_a_value_is_never_recorded():
    replay = Replay()
    for number in range(6):
        x = torch.tensor(float(number), device="cuda")
        assert replay(lambda x: [x * x.item()], [x], None)[0] == number**2
    assert replay.graph is None


def test_settings_tell_every_change_and_refuse_a_users_code(build):
    class Own(nn.Identity): ...

    class OwnPose(Pose): ...

    method, _ = build("method=pdg")
    for change in (
        lambda: method.weights.update(part_contrast=2),
        lambda: setattr(method.model.head.dropouts[0], "p", 0.1),
        lambda: setattr(method.augment.pose, "shift", 0.7),
        lambda: method.model.templates.requires_grad_(False),
        method.model.backbone.eval,
        method.double,
    ):
        before = settings_of(method)
        assert before and before == settings_of(method)
        change()
        assert before != settings_of(method)
    with method.model.head.register_forward_hook(lambda *_: None):
        assert settings_of(method) is None
    assert settings_of(nn.Sequential(Own())) is None
    method.augment.pose = OwnPose()
    assert settings_of(method) is None


def test_gradients_made_in_advance_are_those_of_backward(build):
    method, _ = build("method=source_only")
    method.model.head.classes.bias.requires_grad_(False)
    method.unused = nn.Parameter(torch.ones(2))
    batch = make_batch(torch.rand(4, 32, 3), torch.arange(4), method.augment, 1, None)
    replayed, found = ReplayedLosses(), []

    def in_advance():
        values, gradients = replayed._differentiated(_Caller(method, method.losses), batch)
        return _WithGradients.apply(values[0], gradients, *replayed._reached)

    for loss in (in_advance, lambda: method.losses(batch)["loss"]):
        torch.manual_seed(0)
        method.zero_grad()
        (loss() / 4).backward()
        found.append([each.grad for each in method.parameters()])
    torch.testing.assert_close(*found)
