"""Scores a trained run's best.ckpt and writes results.json and predictions.csv."""

import platform
import statistics
import time
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import torch

from pointdg.checkpoint import Checkpoint
from pointdg.classifier import Classifier
from pointdg.experiment.domains import open_benchmark
from pointdg.experiment.plan import Run
from pointdg.experiment.scoring import describe, outputs
from pointdg.runs import PREDICTIONS, read_metrics, write_csv, write_results

_PACKAGES = ("pointdg", "torch", "pytorch-lightning", "hydra-core", "numba", "numpy")


def score(run: Run, device: torch.device, split_seconds: float, training_objects: int | None = None) -> None:
    started = time.perf_counter()
    checkpoint = Checkpoint.read(run.folder)
    classifier = Classifier(checkpoint, trust=True).to(device)
    accuracy, predictions = {}, [("domain", "object", "class", "predicted", "confidence")]
    for domain, test in run.test_sets.items():
        logits = outputs(classifier, test.objects, device)
        accuracy[domain] = describe(logits, domain, test, checkpoint)
        confidences, guesses = (column.tolist() for column in logits.softmax(1).max(1))
        for name, label, guess, confidence in zip(
            test.objects.names(), test.objects.labels, guesses, confidences, strict=True
        ):
            predictions.append(
                (domain, name, classifier.classes[label], classifier.classes[guess], round(confidence, 4))
            )
    write_csv(run.folder / PREDICTIONS, predictions)

    history = read_metrics(run.folder)
    adapted = set(checkpoint.training["seen"]) & set(open_benchmark(run.config).targets(run.data.sources))
    results = {
        "id": run.id,
        "setting": "adaptation" if adapted else "generalization",
        "classes": checkpoint.classes,
        "accuracy": accuracy,
        "unscored": run.unscored,
        "selection": {"rule": run.config["selection"], "epochs_trained": len(history)}
        | {key: checkpoint.training[key] for key in ("epoch", "val_accuracy")},
        "tracked": {domain: _tracked(history, domain) for domain in run.tracked},
        "data": _data_record(run) | {"training_objects": training_objects},
        "config": run.config,
        "versions": {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}},
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "timings": {
            "data": run.load_seconds,
            "split": split_seconds,
            "train": sum(row["seconds"] for row in history),
            "test": time.perf_counter() - started,
        },
    }
    write_results(run.folder, results)


def _tracked(history: Sequence[Mapping[str, float]], domain: str) -> dict[str, Any]:
    """The oracle is the epoch with the best overall accuracy on the scored objects: a bound, not a result."""

    def mean(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
        metrics = ("overall", "class_mean")
        return {metric: statistics.fmean(row[f"tracked/{domain}/{metric}"] for row in rows) for metric in metrics}

    best = max(history, key=lambda row: row[f"tracked/{domain}/overall"])
    return {"last_five": mean(history[-5:]), "oracle": mean([best]) | {"epoch": int(best["epoch"])}}


def _data_record(run: Run) -> dict[str, Any]:
    benchmark = open_benchmark(run.config)
    used = [(name, "train", clouds) for name, clouds in zip(run.data.sources, run.data.train.domains, strict=True)]
    used += [(name, test.split, test.clouds) for name, test in run.test_sets.items()]
    splits = {
        f"{name}/{split}": {
            "objects": len(clouds),
            "fingerprint": clouds.fingerprint,
            "official": benchmark.matches_official(name, split, clouds),
        }
        for name, split, clouds in used
    }
    verdicts = [split["official"] for split in splits.values()]
    official = False if False in verdicts else None if None in verdicts else True
    return {"fingerprint": run.data_fingerprint, "official": official, "splits": splits}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # A checkout that was never installed.
        return None
