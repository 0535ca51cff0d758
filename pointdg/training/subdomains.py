"""The groups of objects that a run draws its batches from: the source, its sub-domains, or it and a target."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from pointdg.config.compose import compose
from pointdg.config.schema import Config
from pointdg.data import splits
from pointdg.data.batches import Objects
from pointdg.errors import say
from pointdg.files import write_bytes
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.classifier import load
from pointdg.inference.scoring import outputs
from pointdg.runs import BEST, LAST
from pointdg.specs import digest, locate
from pointdg.training.devices import devices
from pointdg.training.fitting import fit
from pointdg.training.identity import identify
from pointdg.training.plan import Run


def training_groups(run: Run) -> list[Objects]:
    (split, subset), objects = (run.config["data"]["split"], run.config["data"]["subset"]), run.data.train
    if subset["by"]:
        objects = objects[assign(run, objects, subset["by"], subset["count"]) == 0]
    if run.data.target:
        return [objects, run.data.target]
    if not locate(run.config["method"]).uses_subdomains:
        return [objects]
    by_source = split["by"] is None and len(run.data.sources) > 1
    parts = objects.origins if by_source else assign(run, objects, split["by"] or "random", split["count"])
    return [objects[parts == part] for part in np.unique(parts)]


def assign(run: Run, objects: Objects, by: str, count: int) -> np.ndarray:
    """Each object's part. All but the random split are cached."""
    seed, given, cache = run.config["seed"], run.config["data"]["split_checkpoint"], run.benchmark.cache_dir / "splits"
    if by == "random":
        return splits.split_classwise(objects.labels, count, seed, splits.at_random)
    teacher = None if by == "geometric" else given or _train_teacher(run, cache)
    fingerprints = [clouds.fingerprint for clouds in objects.domains]
    fingerprints += [code for name, code in run.identity["code"].items() if name.startswith("pointdg.data.")]
    key = digest(fingerprints, objects.rows.tolist(), count, seed, teacher and Checkpoint.read(teacher).weights_digest)
    path = cache / f"{by}-{key}.npz"  # Unlike an NPY file, it has a checksum.
    try:
        return np.load(io.BytesIO(path.read_bytes()))["parts"]
    except Exception:
        say(f"Splitting {len(objects)} objects into {count} parts ({by}).")
    if teacher is None:
        divide = splits.by_geometry(objects)
    else:
        model = load(teacher, device := devices(run.config)[0], trust=not given).model
        found = outputs(model if by == "entropy" else model.features, objects, device)
        divide = splits.by_entropy(found) if by == "entropy" else splits.by_clusters(found.numpy())
    parts = splits.split_classwise(objects.labels, count, seed, divide)
    np.savez(content := io.BytesIO(), parts=parts)
    write_bytes(path, content.getvalue())
    return parts


def _train_teacher(run: Run, cache: Path) -> Path:
    """A source-only model with this run's network, optimiser and seed, which all runs like it share."""
    plain, own, device = compose(["method=source_only"]), run.config, devices(run.config)[0]
    trainer = {key: value for key, value in own["trainer"].items() if key not in ("callbacks", "strategy")}
    config: Config = {
        **own,
        **{
            key: plain[key]
            for key in ("method", "model", "target", "init_from", "track_targets", "plateau", "callbacks")
        },  # type: ignore
        "selection": "source_val" if run.data.validation else "last",
        "data": {**own["data"], "split": plain["data"]["split"], "subset": plain["data"]["subset"]},
        "trainer": trainer | {"devices": [device.index] if device.index else 1},
    }
    data = replace(run.data, target=None)
    identity = identify(config, data)
    folder = cache / f"source_only-{digest(identity['settings'], identity['data'], identity['code'])}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "done").exists():
            say("Training the source-only model that the split needs.")
            fit(replace(run, config={**config, "output_dir": str(folder)}, data=data), [data.train])
            (folder / "done").touch()
            (folder / LAST).unlink(missing_ok=True)
    return folder / BEST
