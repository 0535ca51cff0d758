"""How long each recipe trains before it first passes 40% class mean on Field-10's Kinect scans.

python -m benchmarks.recipes FIELD10 [BACKBONE ...]
"""

import argparse
import time
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

import pointdg
from pointdg import ops
from pointdg.config.compose import compose
from pointdg.data.batches import Objects
from pointdg.inference.scoring import accuracies, outputs
from pointdg.training.building import build_trainer

GOAL = 40
# The steps between two scores.
_EVERY = {"multiview": 50, "pointnet": 100, "dgcnn": 100, "multiview_dinov2": 25}


class Stopwatch(Callback):
    """Counts the time of training alone."""

    def __init__(self, scans: Objects, every: int) -> None:
        self.scans, self.every = scans, every
        self.seconds = self.class_mean = 0.0

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.started = time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, method: LightningModule, *_: Any) -> None:
        if trainer.global_step % self.every:
            return
        self.seconds += time.perf_counter() - self.started
        logits = outputs(method.eval(), self.scans, method.device)
        self.class_mean = accuracies(logits.argmax(1), self.scans, [*map(str, range(logits.shape[1]))])["class_mean"]
        trainer.should_stop = self.class_mean >= GOAL
        method.train()
        self.started = time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recipes", description=__doc__)
    parser.add_argument("root")
    parser.add_argument("backbones", nargs="*", choices=[*_EVERY])
    arguments = parser.parse_args()
    ops.reuse_freed_memory()
    print("| backbone | steps | seconds | class mean |\n|---|--:|--:|--:|")
    for backbone in arguments.backbones or _EVERY:
        recipe = ["method=virtual_scan", f"backbone={backbone}"]
        method, data = pointdg.build(*recipe, "benchmark=folder", source="modelnet", data={"root": arguments.root})
        watch, config = Stopwatch(data.tests["kinect"], _EVERY[backbone]), compose(recipe)
        trainer = build_trainer(config, Path(), [watch], enable_checkpointing=False, limit_val_batches=0)
        trainer.fit(method, data)
        print(f"| {backbone} | {trainer.global_step} | {watch.seconds:.0f} | {watch.class_mean:.1f} |", flush=True)


if __name__ == "__main__":
    main()
