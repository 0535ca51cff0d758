"""Times what a user waits for besides steps, on generated data: python -m benchmarks.interfaces"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import trimesh
from PIL import Image

import pointdg
from benchmarks.cases import Case
from benchmarks.step import median_seconds, prepare_step
from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.backbones.layers import EdgeConv
from pointdg.config.compose import compose
from pointdg.data import splits
from pointdg.data.batches import EvaluationBatches, Objects
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.benchmarks.machine_parts import parts
from pointdg.data.benchmarks.toy import Toy
from pointdg.data.benchmarks.toy_parts import write_scene
from pointdg.data.prepare import prepare
from pointdg.data.readers import read_cloud
from pointdg.inference.scoring import outputs
from pointdg.runs import METRICS
from pointdg.specs import build

CPU = torch.device("cpu")
SHAPES = 4183
EPOCHS = 16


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


def paused_epochs(folder: Path, *overrides: str) -> Iterator[float]:
    """The seconds from each row of a run's metrics.csv to the next. The run stands still while the caller works."""

    def written() -> int | None:
        return (folder / METRICS).stat().st_mtime_ns if (folder / METRICS).exists() else None

    arguments = [sys.executable, "run.py", *overrides, f"trainer.max_epochs={EPOCHS}", f"output_dir={folder}"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        for _ in range(EPOCHS):
            started, before = time.perf_counter(), written()
            while written() == before:
                if run.poll() is not None:
                    raise subprocess.CalledProcessError(run.returncode, arguments)
                time.sleep(0.1)  # Looking more often slows the run. What one epoch gains by waiting, the next loses.
            run.send_signal(signal.SIGSTOP)
            try:
                yield time.perf_counter() - started
            finally:
                run.send_signal(signal.SIGCONT)


def epochs(scratch: Path) -> None:
    """The machine's speed drifts by more than the gap, so an epoch and its bare steps take turns."""
    for backbone, per_class in (("pointnet", 400), ("dgcnn", 100)):
        clouds = Toy(num_points=1024, train_per_class=per_class).load("cad_boxy", "train")
        steps = len(clouds) * 9 // 10 // 32
        shuffled = Objects.of([clouds], clouds.classes)[np.random.default_rng(0).permutation(len(clouds))]
        batches = itertools.cycle(EvaluationBatches(shuffled[: 32 * steps], 32))
        step = prepare_step(Case("source_only", backbone), "pointdg", CPU, batches)
        overrides = "benchmark=toy", f"backbone={backbone}", f"benchmark.train_per_class={per_class}"
        pairs = [
            (epoch, sum(once(step) for _ in range(steps))) for epoch in paused_epochs(scratch / backbone, *overrides)
        ]
        epoch, bare = np.mean(pairs[1:], 0)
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
        augment = build(compose([f"augment={name}"])["augment"])
        show(f"`augment={name}`, 32 x 1024", median_seconds(lambda a=augment: a(points), CPU), "a PointNet step", step)


def loose_parts(scratch: Path) -> None:
    """Briefly trained, since the time of an answer does not depend on how good it is."""
    brief = "benchmark=toy_parts", "benchmark.scans=1", "recipe=parts", "trainer.max_epochs=1"
    pointdg.train(*brief, "trainer.enable_progress_bar=false", output_dir=scratch / "parts")
    model, random = pointdg.load(scratch / "parts"), np.random.default_rng(0)
    shown = write_scene(scratch / "bin.png", [*parts(10)])
    frame = read_cloud(scratch / "bin.png")
    show(
        "`predict_scene` of a 640 x 480 file with ten parts",
        median_seconds(lambda: model.predict_scene(scratch / "bin.png"), CPU),
    )
    larger = np.concatenate([frame + random.normal(0, 0.3, frame.shape) for _ in range(10)])
    show("the same of a cloud with ten times the points", median_seconds(lambda: model.predict_scene(larger), CPU))
    centre = frame[np.flatnonzero(shown[np.asarray(Image.open(scratch / "bin.png")) > 0] == 2)].mean(axis=0)
    for points in (frame, larger):
        crop = points[np.abs(points - centre).max(axis=1) < 60]
        show(
            f"`predict` of a part on its table, {len(crop)} points",
            median_seconds(lambda c=crop: model.predict(c), CPU),
        )
        show("strays alone out of the same points", median_seconds(lambda c=crop: prepare(c, 1024), CPU))


def adapting(scratch: Path) -> None:
    clouds = Toy(num_points=1024, train_per_class=100).load("scan", "train").points
    for count in (60, 600):
        (folder := scratch / f"scans{count}").mkdir()
        for index, cloud in enumerate(clouds[:: len(clouds) // count]):
            np.save(folder / f"{index}.npy", cloud)
        seconds = command("-m", "pointdg", "adapt", scratch / "pointnet", folder, "-o", scratch / f"adapted{count}")
        show(f"`pointdg adapt` of PointNet to {count} unlabelled scans", seconds)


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
        for section in (starting, epochs, predicting, preparing, loose_parts, adapting, edge_convolution):
            section(Path(scratch))
