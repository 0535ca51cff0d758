"""Times one case in one form, in this process: python -m benchmarks.step CASE FORM DEVICE"""

import itertools
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
from pytorch_lightning import Trainer
from torch import Tensor

from benchmarks.cases import CASES, Case
from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.config.compose import compose
from pointdg.config.schema import Config
from pointdg.data.batches import make_batch
from pointdg.methods.base import Method
from pointdg.specs import locate
from pointdg.training.building import build_method, give_frame
from pointdg.training.devices import fastest_precision
from pointdg.transforms.pose import normalise

CLASSES = 10
SECONDS = 3.0


def config_of(case: Case) -> Config:
    """What the command would train, with its recipe."""
    chosen = [f"recipe={case.method}"] if case.method == "parts" else [f"method={case.method}"]
    config = compose([*chosen, f"backbone={case.backbone}"])
    return {**config, "target": "target" if locate(config["method"]).uses_target else None}


def method_of(config: Config) -> Method:
    kind = locate(config["method"])
    method = build_method(config, torch.ones(CLASSES), 2 if kind.uses_subdomains or kind.uses_target else 1)
    give_frame(method, config, [1.0])
    return method


def is_mixed(case: Case, device: torch.device) -> bool:
    precision = "bf16-mixed" if case.bfloat16 else config_of(case)["trainer"]["precision"]
    return (fastest_precision(device) if precision == "auto" else precision) == "bf16-mixed"


def prepare_step(
    case: Case, form: str, device: torch.device, batches: Iterator[tuple[Tensor, Tensor]] | None = None
) -> Callable[[], object]:
    """A whole step: augmentation, every loss term, backward and the optimiser. By default, on random clouds."""
    torch.manual_seed(0)
    method = method_of(config_of(case))
    if form != "pointdg":
        method = textbook(method)
    if form == "compiled":
        # Both baselines sample with our kernels. Traced, farthest points would unroll into hundreds of steps.
        ops.farthest_points, ops.nearest = map(torch.compiler.disable, (ops.farthest_points, ops.nearest))
        method.model.backbone.compile()
    method.to(device).train(case.train)
    # With one epoch, SUG aligns from the start.
    method.trainer = Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
    count = case.clouds // (method.views if case.train else 1)
    points = normalise(torch.randn(count, case.dense or case.points, 3, device=device))
    labels = torch.randint(CLASSES, (count,), device=device)
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=is_mixed(case, device))
    if not case.train:
        return torch.no_grad()(autocast(lambda: method.model(points)))

    batches = batches or itertools.repeat((points, labels))
    configured = method.configure_optimizers()
    optimizers = [each["optimizer"] for each in (configured if isinstance(configured, list) else [configured])]
    method.trainer.optimizers = optimizers
    objectives = lambda batch: method.losses(batch)["loss"], getattr(method, "alignment", None)
    updates = [*zip(objectives, optimizers, strict=False)]

    def step() -> None:
        clouds, classes = next(batches)
        if decoys := getattr(method, "decoys", None):
            clouds, classes = decoys(clouds.clone(), classes)
        batch = make_batch(clouds, classes, method.augment, method.views, method.view_tasks(), case.points)
        for objective, optimizer in updates:
            optimizer.zero_grad()
            autocast(objective)(batch).backward()
            optimizer.step()

    return step


def median_seconds(work: Callable[[], object], device: torch.device) -> float:
    """After one call to warm up, the median of at least three calls and three seconds."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < SECONDS:
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(case: Case, form: str, device: torch.device) -> dict[str, float]:
    ops.reuse_freed_memory()
    step = prepare_step(case, form, device)
    idle = peak_bytes(device)
    seconds = median_seconds(step, device)
    return {"seconds": seconds, "peak": peak_bytes(device), "above_idle": peak_bytes(device) - idle}


if __name__ == "__main__":
    name, form, device = sys.argv[1:]
    print(json.dumps(measure(next(case for case in CASES if case.name == name), form, torch.device(device))))
