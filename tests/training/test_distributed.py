"""Two real processes on this machine."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import pointdg
from pointdg.inference.checkpoint import Checkpoint
from pointdg.runs import read_metrics

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")

# One step on a fixed batch, whole and then shared out. In evaluation mode nothing else depends on the batch.
ONE_STEP = """
import sys
import torch, torch._dynamo
from pytorch_lightning import Callback
from pointdg.data.batches import Batch
from pointdg.config.compose import compose
from pointdg.training.building import build_method, build_trainer
from pointdg.training.fitting import quiet_lightning

folder, *overrides = sys.argv[1:]
points, labels = torch.randn(2, 8, 32, 3) / 2, torch.randint(3, (2, 8))
torch.randint = lambda high, size, **_: torch.zeros(size, dtype=torch.long)

class Share(Callback):
    def on_train_batch_start(self, trainer, method, batch, index):
        mine = [x.chunk(trainer.world_size, 1)[trainer.global_rank].flatten(0, 1) for x in (points, labels)]
        batch.points, batch.unposed, batch.labels = mine[0], mine[0], mine[1]

    def on_after_backward(self, trainer, method):
        self.gradients = {name: value.grad.clone() for name, value in method.named_parameters()}

    def on_train_epoch_end(self, trainer, method):
        record = {"losses": dict(trainer.callback_metrics), "gradients": self.gradients}
        torch.save(record, f"{folder}/{type(method).__name__}-{trainer.world_size}-{trainer.global_rank}.pt")

for devices, strategy in ((2, "ddp_fork"), (1, "auto")):
    for groups, choices in (
        (2, ["method=sug", "method.warmup=0"]),
        (1, ["method=pdg", "method.shape_contrast_weight=1", "method.part_contrast_weight=1"]),
    ):
        config = compose([*overrides, *choices, f"trainer.devices={devices}"])
        method = build_method(config, torch.tensor([3, 5, 8]), groups).eval()
        batches = iter([Batch(None, None, lambda x: x, None)])
        with quiet_lightning():
            build_trainer(config, folder, [Share()], enable_checkpointing=False, strategy=strategy).fit(method, batches)
"""


def test_losses_and_gradients_are_those_of_the_global_batch(tiny, tmp_path):
    overrides = tiny("trainer.max_epochs=1", "trainer.limit_train_batches=1")
    subprocess.run([sys.executable, "-c", ONE_STEP, tmp_path, *overrides], check=True, timeout=600)
    for method, term in (("SUG", "alignment_low"), ("PDG", "part_contrast")):
        whole = torch.load(tmp_path / f"{method}-1-0.pt")
        assert whole["losses"][term] > 0.01
        for rank in (0, 1):
            shared = torch.load(tmp_path / f"{method}-2-{rank}.pt")
            torch.testing.assert_close(shared["losses"], whole["losses"], rtol=1e-4, atol=1e-5)
            for name, gradient in whole["gradients"].items():
                assert (shared["gradients"][name] - gradient).norm() <= 1e-2 * gradient.norm() + 1e-5, name


def test_each_test_object_counts_once(tiny, tmp_path):
    overrides = tiny("method=sug", "trainer.devices=2", "benchmark.test_per_class=5", "track_targets=true")
    results = pointdg.train(*overrides, output_dir=tmp_path)
    count = 5 * len(results["classes"])
    with (tmp_path / "predictions.csv").open() as file:
        names = [row["object"] for row in csv.DictReader(file)]
    assert len(names) == len(set(names)) == 3 * count
    assert [sum(map(sum, scores["confusion"])) for scores in results["accuracy"].values()] == [count] * 3
    history = read_metrics(tmp_path)
    assert [row["epoch"] for row in history] == [1, 2]
    assert history[results["selection"]["epoch"] - 1]["tracked/scan/overall"] == results["accuracy"]["scan"]["overall"]


def workers_in(folder):
    def command(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return [path for path in Path("/proc").glob("[0-9]*") if f"share\0{folder}/config.yaml\0".encode() in command(path)]


@pytest.mark.slow
def test_killing_a_run_ends_its_workers_and_it_resumes(tiny, tmp_path):
    overrides = tiny("method=pdg", "trainer.devices=2", "trainer.max_epochs=12", "selection=last")
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-m", "pointdg", "train", *overrides, f"output_dir={killed}"]) as process:
        while not (killed / "last.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert len(workers_in(killed)) == 2
        process.kill()
    while workers_in(killed):
        time.sleep(0.05)
    assert len(read_metrics(killed)) < 12

    for folder in (whole, killed):
        pointdg.train(*overrides, output_dir=folder)
    torch.testing.assert_close(*(Checkpoint.read(folder).state_dict for folder in (whole, killed)), rtol=0, atol=0)
