"""Scores a checkpoint on any benchmark, clean and under graded corruptions."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pointdg import ops
from pointdg.checkpoint import Checkpoint
from pointdg.classifier import Classifier, default_device
from pointdg.errors import UserError, require_choice
from pointdg.experiment.config import compose, override_for
from pointdg.experiment.domains import TestSet, load_test_sets, open_benchmark
from pointdg.experiment.scoring import accuracies, describe, outputs
from pointdg.runs import FORMAT_VERSION, Results
from pointdg.transforms.graded import GRADED
from pointdg.transforms.pose import normalise


def evaluate(
    path: str | Path,
    overrides: Sequence[str],
    domains: Sequence[str] = (),
    robustness: bool = False,
    votes: int = 1,
    trust: bool = False,
) -> Results:
    """The overrides choose the data. The point count and alignment are the checkpoint's unless they say otherwise."""
    ops.reuse_freed_memory()
    checkpoint = Checkpoint.read(path)
    config = compose([*(override_for(f"data.{k}", v) for k, v in checkpoint.preprocessing.items()), *overrides])
    accelerator = config["trainer"]["accelerator"]
    classifier = Classifier(checkpoint, trust, votes).to("cpu" if accelerator == "cpu" else default_device())
    benchmark = open_benchmark(config)
    sources = config["data"]["sources"] or [
        name for name in checkpoint.training["sources"] if name in benchmark.domains
    ]
    available = [*sources, *benchmark.targets(sources)]
    for domain in domains:
        require_choice("domain", domain, available)
    tests, unscored = load_test_sets(
        benchmark, sources, domains or available, config["data"]["target_split"], checkpoint.classes
    )
    if not tests:
        reasons = "; ".join(f"{domain}: {reason}" for domain, reason in unscored.items())
        raise UserError(f"Nothing can be scored ({reasons}). The model's classes are {', '.join(checkpoint.classes)}.")

    accuracy = {}
    for domain, test in tests.items():
        accuracy[domain] = describe(outputs(classifier, test.objects, classifier.device), domain, test, checkpoint)
        if robustness:
            accuracy[domain]["robustness"] = _robustness(classifier, test, config["seed"])
    return {
        "format_version": FORMAT_VERSION,
        "classes": checkpoint.classes,
        "votes": votes,
        "accuracy": accuracy,
        "unscored": unscored,
    }


def _robustness(classifier: Classifier, test: TestSet, seed: int) -> list[dict[str, Any]]:
    def scores(corrupt: Callable[[Tensor, float], Tensor], strength: float) -> dict[str, float]:
        torch.manual_seed(seed)
        logits = outputs(
            lambda points: classifier(normalise(corrupt(points, strength))), test.objects, classifier.device
        )
        found = accuracies(logits, test.objects, classifier.classes)
        return {metric: found[metric] for metric in ("overall", "class_mean")}

    return [
        {"corruption": name, "strength": strength, **scores(corrupt, strength)}
        for name, (corrupt, strengths) in GRADED.items()
        for strength in strengths
    ]
