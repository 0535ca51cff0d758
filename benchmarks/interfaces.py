"""Times what a user waits for besides steps, on generated data: python -m benchmarks.interfaces"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import trimesh

import pointdg
from benchmarks.cases import Case
from benchmarks.step import median_seconds, prepare_step, read_group
from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.backbones.layers import EdgeConv
from pointdg.data import splits
from pointdg.data.batches import Objects
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.benchmarks.toy import Toy
from pointdg.experiment.scoring import outputs
from pointdg.specs import build

CPU = torch.device("cpu")
SHAPES = 4183
MORE_EPOCHS = 5


def show(name: str, seconds: float, beside: str = "", other: float | None = None) -> None:
    print(f"| {name} | {seconds:.3g} | {beside} | {'' if other is None else f'{other:.3g}'} |", flush=True)


def once(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(*arguments: object, repeats: int = 1, **environment: str) -> float:
    def run() -> None:
        subprocess.run(
            [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=os.environ | environment
        )

    return float(np.median([once(run) for _ in range(repeats)]))


def starting(scratch: Path) -> None:
    tiny = ["run.py", "benchmark=toy", "data.num_points=64", "trainer.max_epochs=1", "trainer.limit_train_batches=1"]
    cold, warm = (
        command(*tiny, f"output_dir={scratch / name}", NUMBA_CACHE_DIR=str(scratch / "kernels"))
        for name in ("cold", "warm")
    )
    show("a one-step DGCNN run, kernels cached", warm, "the first after installing", cold)


def epoch_and_bare(backbone: str, per_class: int, steps: int, folder: Path) -> tuple[float, float]:
    """An epoch is a share of what more epochs add to a whole run, so that nothing between them is left out."""
    run = ["run.py", "benchmark=toy", f"backbone={backbone}", f"benchmark.train_per_class={per_class}"]
    step = prepare_step(Case("source_only", backbone), "pointdg", CPU)
    step()
    runs, bare = [], 0.0
    for count in (1, 1 + MORE_EPOCHS):
        shutil.rmtree(folder, ignore_errors=True)
        runs.append(command(*run, f"trainer.max_epochs={count}", f"output_dir={folder}"))
        bare += once(lambda: [step() for _ in range(2 * steps)]) / 4
    return (runs[1] - runs[0]) / MORE_EPOCHS, bare


def epochs(scratch: Path) -> None:
    for backbone, per_class in (("pointnet", 400), ("dgcnn", 100)):
        steps = 6 * per_class * 9 // 10 // 32
        # The machine's speed drifts by more than the gap, so the two take turns.
        rounds = [epoch_and_bare(backbone, per_class, steps, scratch / backbone) for _ in range(3)]
        epoch, bare = sorted(rounds, key=lambda pair: pair[0] / pair[1])[1]
        show(f"a {backbone} epoch through run.py, validated and saved", epoch, f"its {steps} bare steps", bare)


def predicting(scratch: Path) -> None:
    np.save(scratch / "one.npy", np.random.default_rng(0).normal(size=(5000, 3)))
    trimesh.creation.icosphere(4).export(scratch / "one.stl")
    importing = command("-c", "import torch", repeats=5)
    for name in ("one.npy", "one.stl"):
        seconds = command("-m", "pointdg", "predict", scratch / "dgcnn", scratch / name, repeats=5)
        show(f"`pointdg predict` of {name}, DGCNN", seconds, "`import torch`", importing)


def preparing(scratch: Path) -> None:
    clouds = Toy(num_points=1024, train_per_class=SHAPES // 6 + 1).load("cad_boxy", "train")
    objects = Objects.of([clouds], clouds.classes)[:SHAPES]
    for index, (cloud, label) in enumerate(zip(objects.points(), objects.labels, strict=True)):
        (scratch / f"files/cad/{label}/train").mkdir(parents=True, exist_ok=True)
        np.save(scratch / f"files/cad/{label}/train/{index}.npy", cloud)
    cold, warm = (once(lambda: Folder(root=scratch / "files", num_points=1024).load("cad", "train")) for _ in range(2))
    show(f"importing {SHAPES} files", cold, "loading them from the cache", warm)

    model = pointdg.load(scratch / "pointnet").model
    features, some = outputs(model.features, objects, CPU).numpy(), objects[:512]
    show(
        "scoring 512 objects, PointNet",
        once(lambda: outputs(model, some, CPU)),
        "textbook",
        once(lambda: outputs(textbook(model), some, CPU)),
    )
    for name, divide in (("geometric", splits.by_geometry(objects)), ("cluster", splits.by_clusters(features))):
        show(
            f"the {name} split of {SHAPES} shapes",
            once(lambda d=divide: splits.split_classwise(objects.labels, 2, 0, d)),
        )

    points, step = (
        objects[:32].points(),
        median_seconds(prepare_step(Case("source_only", "pointnet"), "pointdg", CPU), CPU),
    )
    for name in ("standard", "metasets", "virtual_scan"):
        augment = build(read_group("augment", name)["augment"])
        show(f"`augment={name}`, 32 x 1024", median_seconds(lambda a=augment: a(points), CPU), "a PointNet step", step)


def edge_convolution(_: Path) -> None:
    from torch_geometric import nn as geometric

    x = torch.randn(32, 1024, 64, requires_grad=True)
    graph = ops.nearest(x, x, 20)
    sources = (graph + 1024 * torch.arange(32)[:, None, None]).flatten()
    edges = torch.stack([sources, torch.arange(32 * 1024).repeat_interleave(20)])
    ours, layers = EdgeConv(64, 128, 0.2), [torch.nn.Linear(128, 128, bias=False), torch.nn.BatchNorm1d(128)]
    theirs = geometric.EdgeConv(torch.nn.Sequential(*layers, torch.nn.LeakyReLU(0.2)))
    show(
        "EdgeConv 64 to 128 on a given graph, 32 x 1024, forward and backward",
        median_seconds(lambda: ours(x, graph).sum().backward(), CPU),
        "PyTorch Geometric's",
        median_seconds(lambda: theirs(x.flatten(0, 1), edges).sum().backward(), CPU),
    )


if __name__ == "__main__":
    ops.reuse_freed_memory()
    print("| what | seconds | beside | seconds |\n|---|--:|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["POINTDG_CACHE"] = f"{scratch}/cache"
        for section in (starting, epochs, predicting, preparing, edge_convolution):
            section(Path(scratch))
