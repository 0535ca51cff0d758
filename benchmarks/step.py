"""Times one case in one form, in this process: python -m benchmarks.step CASE FORM DEVICE

It needs PyTorch, Lightning and Numba or Triton, and neither Hydra nor any data.
"""

import functools
import itertools
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import yaml
from pytorch_lightning import Trainer
from torch import Tensor

from benchmarks.cases import CASES, Case
from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.data.batches import make_batch
from pointdg.methods.base import Method
from pointdg.specs import build, locate
from pointdg.transforms.pose import normalise

CONF = Path(__file__).parents[1] / "conf"
CLASSES = 10
SECONDS = 3.0


def merged(base: dict, update: dict) -> dict:
    return base | {k: merged(base[k], v) if isinstance(base.get(k), dict) else v for k, v in update.items()}


def read_group(group: str, name: str) -> dict:
    """A group's file with its defaults, as far as Hydra's rules are needed for the files that a step uses."""
    text = (CONF / group / f"{name}.yaml").read_text()
    content, config = yaml.safe_load(text), {}
    for default in content.pop("defaults", []):
        inherited = (group, default) if isinstance(default, str) else ("augment", default["override /augment"])
        config = merged(config, read_group(*inherited))
    return merged(config, content if "@package _global_" in text else {group: content})


def read_config(case: Case) -> dict:
    config = merged(yaml.safe_load((CONF / "config.yaml").read_text()), read_group("backbone", case.backbone))
    config = merged(config, read_group("method", case.method))
    return read_group("augment", "standard") | config


def build_method(case: Case) -> Method:
    config = read_config(case)
    kind, adam = locate(config["method"]), config["optimizer"]
    return build(
        config["method"],
        model=build({**config["model"], "backbone": config["backbone"]}, head=config["head"], num_classes=CLASSES),
        augment=build(config["augment"]),
        class_counts=torch.ones(CLASSES),
        optimizer=functools.partial(locate(adam), lr=adam["lr"], weight_decay=adam["weight_decay"]),
        num_groups=2 if kind.uses_subdomains or kind.uses_target else 1,
        adapting=kind.uses_target,
    )


def prepare_step(
    case: Case, form: str, device: torch.device, batches: Iterator[tuple[Tensor, Tensor]] | None = None
) -> Callable[[], object]:
    """A whole step: augmentation, every loss term, backward and the optimiser. By default, on random clouds."""
    torch.manual_seed(0)
    method = build_method(case)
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
    points = normalise(torch.randn(count, case.points, 3, device=device))
    labels = torch.randint(CLASSES, (count,), device=device)
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=case.bfloat16)
    if not case.train:
        return torch.no_grad()(autocast(lambda: method.model(points)))

    batches = batches or itertools.repeat((points, labels))
    configured = method.configure_optimizers()
    optimizers = [each["optimizer"] for each in (configured if isinstance(configured, list) else [configured])]
    method.trainer.optimizers = optimizers
    objectives = lambda batch: method.losses(batch)["loss"], getattr(method, "alignment", None)
    updates = [*zip(objectives, optimizers, strict=False)]

    def step() -> None:
        batch = make_batch(*next(batches), method.augment, method.views, method.view_tasks())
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
