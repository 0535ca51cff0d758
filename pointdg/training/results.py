"""Calibrates and scores a trained run's best.ckpt and writes results.json, predictions.csv and mistakes.npz."""

import platform
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata

import torch

import pointdg
from pointdg.data.clouds import OWN_SCANS
from pointdg.files import write_csv
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import Classifier
from pointdg.inference.mistakes import find_mistakes, write_mistakes
from pointdg.inference.scores import FORMAT_VERSION, UNKNOWN, Accuracy
from pointdg.inference.scoring import judge
from pointdg.runs import (
    BEST,
    MISTAKES,
    PREDICTIONS,
    RESULTS,
    Calibrated,
    DataRecord,
    Identity,
    Results,
    SplitRecord,
    Tracked,
    read_metrics,
    write_json,
)
from pointdg.training.calibrating import calibrate
from pointdg.training.devices import device_name, devices
from pointdg.training.plan import Run

_PACKAGES = ("torch", "pytorch-lightning", "hydra-core", "numba", "numpy")


def score(run: Run, identity: Identity, split_seconds: float, training_objects: int | None) -> None:
    started, device = time.perf_counter(), devices(run.config)[0]
    checkpoint, calibration = _finish_checkpoint(run, device)
    classifier, classes = Classifier(checkpoint, trust=True).to(device), checkpoint.classes
    answers, accuracy, rejection = judge(classifier, run.test_sets)
    mistakes, predictions = {}, [("domain", "object", "class", "predicted", "confidence")]
    for domain, found in answers.items():
        objects, named = run.test_sets[domain].objects, [*classes, UNKNOWN]
        mistakes[domain] = find_mistakes(found, objects, classes)
        rows = zip(objects.names(), objects.labels, found.guesses, found.logits.softmax(1).amax(1), strict=True)
        predictions += [
            (domain, name, classes[label], named[guess], round(confidence.item(), 4))
            for name, label, guess, confidence in rows
        ]
    write_csv(run.folder / PREDICTIONS, predictions)
    write_mistakes(run.folder / MISTAKES, mistakes)

    history, training = read_metrics(run.folder), checkpoint.training
    tracked = [name for name, test in run.tracked.items() if identity["tracked"].get(name) == test.clouds.fingerprint]
    versions = {name: metadata.version(name) for name in _PACKAGES}
    adapted = {*training["seen"]} & {OWN_SCANS, *run.benchmark.targets(run.data.sources)}
    results = Results(
        format_version=FORMAT_VERSION,
        id=identity["id"],
        setting="adaptation" if adapted else "generalization",
        classes=classes,
        accuracy=accuracy,
        rejection=rejection,
        unscored=run.unscored,
        pretrained=checkpoint.pretrained,
        calibration=calibration,
        selection={
            "rule": run.config["selection"],
            "epochs_trained": len(history),
            "epoch": training["epoch"],
            "val_accuracy": training["val_accuracy"],
        },
        tracked={domain: _tracked(history, domain) for domain in tracked},
        data={**_data_record(run), "training_objects": training_objects},
        identity=identity,
        config=run.config,
        versions={"python": platform.python_version(), "pointdg": pointdg.__version__, **versions},
        device=device_name(device),
        timings={"data": run.load_seconds, "split": split_seconds, "train": sum(row["seconds"] for row in history)}
        | {"test": time.perf_counter() - started},
    )
    write_json(run.folder / RESULTS, results)


def _finish_checkpoint(run: Run, device: torch.device) -> tuple[Checkpoint, Calibrated]:
    """Adds to best.ckpt what training does not decide. Its weights stay as they are."""
    config, stored = run.config, Checkpoint.read(run.folder)
    raw = Classifier(replace(stored, temperature=1.0, threshold=None), trust=True).to(device)
    (calibration, threshold), network = calibrate(raw, run.data, config), raw.model
    inherited = Checkpoint.read(config["init_from"]).pretrained if config["init_from"] else None
    finished = replace(
        stored,
        # There may be new targets.
        preprocessing=run.preprocessing if stored.training["complete"] else stored.preprocessing,
        temperature=calibration["temperature"],
        threshold=threshold,
        pretrained=inherited or getattr(getattr(network, "backbone", None), "pretrained", None) or stored.pretrained,
    )
    later = ("preprocessing", "temperature", "threshold", "pretrained")
    if any(getattr(finished, name) != getattr(stored, name) for name in later):
        finished.save(run.folder / BEST)
    return finished, calibration


def _tracked(history: Sequence[Mapping[str, float]], domain: str) -> Tracked:
    """The oracle is the epoch with the best overall accuracy on the scored objects: a bound, not a result."""

    def mean(rows: Sequence[Mapping[str, float]]) -> Accuracy:
        means = [statistics.fmean(row[f"tracked/{domain}/{key}"] for row in rows) for key in ("overall", "class_mean")]
        return Accuracy(overall=means[0], class_mean=means[1])

    best = max(history, key=lambda row: row[f"tracked/{domain}/overall"])
    return {"last_five": mean(history[-5:]), "oracle": {**mean([best]), "epoch": int(best["epoch"])}}


def _data_record(run: Run) -> DataRecord:
    used = [(name, "train", clouds) for name, clouds in zip(run.data.sources, run.data.train.domains, strict=True)]
    used += [(name, test.split, test.clouds) for name, test in run.test_sets.items()]
    splits = {
        f"{name}/{split}": SplitRecord(
            objects=len(clouds),
            fingerprint=clouds.fingerprint,
            official=run.benchmark.matches_official(name, split, clouds),
        )
        for name, split, clouds in used
    }
    verdicts = [split["official"] for split in splits.values()]
    official = False if False in verdicts else None if None in verdicts else True
    return {"fingerprint": run.fingerprint, "official": official, "splits": splits}
