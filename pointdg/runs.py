"""The files of a run's folder, which are all that a report reads."""

import csv
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from pointdg.config.schema import Config, checked
from pointdg.config.settings import Settings, differing, reading_settings, training_settings, written
from pointdg.errors import UserError
from pointdg.files import write_csv, write_text
from pointdg.inference.scores import FORMAT_VERSION, Accuracy, Scored

BEST = "best.ckpt"
LAST = "last.ckpt"
CONFIG = "config.yaml"
IDENTITY = "identity.json"
METRICS = "metrics.csv"
MISTAKES = "mistakes.npz"
PREDICTIONS = "predictions.csv"
RESULTS = "results.json"
# Where a search keeps its trials. No report shows them, so that nothing is chosen on their targets' scores.
TRIALS = ".trials"
TO_LABEL = "to_label.csv"
REPLACED = ".replaced"
_LATER_DATA_SETTINGS = (
    *("dense_points", "epoch_steps", "scans", "scans_up", "scans_columns"),
    *("keep_scale", "units", "any_orientation", "remove_background", "scans_units", "val_scans"),
)


class Identity(TypedDict):
    """What made a run's weights: its settings, training data and the digest of each module of `code`.

    `version` is the release that `code` belongs to: after an upgrade, a later one than `trained_by`.
    `weights` is their digest once training has ended. `tracked` has the fingerprints of the tracked targets.
    """

    id: str
    settings: Settings
    reading: Settings
    data: str
    code: dict[str, str]
    version: str
    trained_by: str
    weights: str | None
    tracked: dict[str, str]


class Oracle(Accuracy):
    epoch: int


class Tracked(TypedDict):
    last_five: Accuracy
    oracle: Oracle


class Selected(TypedDict):
    rule: str
    epochs_trained: int
    epoch: int
    val_accuracy: float | None


class Calibrated(TypedDict):
    """`scans` counts those that the temperature was fitted on."""

    calibrated: bool
    temperature: float
    scans: int


UNCALIBRATED = Calibrated(calibrated=False, temperature=1.0, scans=0)


class SplitRecord(TypedDict):
    objects: int
    fingerprint: str
    official: bool | None


class DataRecord(TypedDict):
    fingerprint: str
    official: bool | None
    splits: dict[str, SplitRecord]
    training_objects: NotRequired[int | None]


class Results(Scored):
    """results.json, which docs/training.md describes."""

    id: str
    setting: str
    pretrained: str | None
    selection: Selected
    calibration: Calibrated
    tracked: dict[str, Tracked]
    data: DataRecord
    identity: Identity
    config: Config
    versions: Mapping[str, str | None]
    device: str
    timings: dict[str, float]


def differences(ours: Identity, theirs: Identity, ignoring: Collection[str] = ()) -> list[str]:
    """Why two runs' weights can't stand for each other, their data aside.

    Between releases pointdg's own code may differ: that is an upgrade, and no edit.
    """
    new, old = ours["settings"], theirs["settings"]
    keys = [key for key in differing(new, old) if key not in ignoring]
    if keys:
        return [f"{key} is {written(new.get(key))}, but was {written(old.get(key))}" for key in keys]
    upgraded = ours["version"] != theirs["version"]
    modules = differing(dict(ours["code"]), dict(theirs["code"])) if theirs["code"] and ours["code"] else []
    return [f"the code of {name} has changed" for name in modules if not (upgraded and name.startswith("pointdg."))]


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1) + "\n")


def read_json(path: Path) -> Any:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] <= FORMAT_VERSION:
            return stored
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged or not pointdg's. Run its command again.") from error
    raise UserError(f"{path} has the newer format {stored['format_version']}. Upgrade pointdg to open it.")


def read_results(folder: Path) -> Results:
    """With the folder that it is in today as `output_dir`."""
    stored = read_json(folder / RESULTS)
    try:
        stored = _from_version_1(stored) if stored["format_version"] == 1 else stored
        stored = _from_version_2(stored) if stored["format_version"] <= 2 else stored
        stored = _from_version_3(stored) if stored["format_version"] <= 3 else stored
        stored["config"]["output_dir"] = str(folder.absolute())
        # Less the config: format 1 kept settings that it ignored.
        checked(Scored, stored), checked(Identity, stored["identity"]), checked(DataRecord, stored["data"])
        checked(Calibrated, stored["calibration"]), stored["pretrained"], stored["config"]["calibration"]
    except (UserError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{folder / RESULTS} is damaged or not a training run's.") from error
    return stored


def current_config(config: Any) -> Config:
    """A config of any format in today's terms."""
    config = config if "scheduler" in config else _config_from_version_1(config)
    return config | {
        "calibration": {"augment": None, "scans_per_object": 4, "max_scans": 1000, "reject": None}
        | config.get("calibration", {}),
        "data": dict.fromkeys(_LATER_DATA_SETTINGS) | config["data"],
        "choices": {"calibration": "none"} | config["choices"],
    }


def _config_from_version_1(config: Any) -> Any:
    """It always trained with Adam and a cosine, whatever else it says."""
    rates = {name: config["optimizer"][name] for name in ("lr", "final_lr", "weight_decay")}
    return config | {
        "optimizer": {"_target_": "torch.optim.Adam", **rates},
        "scheduler": {"_target_": "pointdg.methods.schedules.Cosine", "interval": "epoch"},
        "callbacks": {},
        "method": {"balanced": False} | config["method"],
        "data": {"clean": None, "columns": None} | config["data"],
        "trainer": {name: value for name, value in config["trainer"].items() if name not in ("callbacks", "plugins")},
        "choices": {"optimizer": "adam", "scheduler": "cosine", "callbacks": "none", "trainer": "default"}
        | config["choices"],
    }


def _from_version_1(stored: Any) -> Any:
    """It recorded neither the code nor the weights that a run started from, nor its training data by itself."""
    config, version = current_config(stored["config"]), stored["versions"]["pointdg"] or "0.2.0"
    tests = {name: stored["data"]["splits"][f"{name}/{each['split']}"] for name, each in stored["accuracy"].items()}
    identity = Identity(
        id=stored["id"],
        settings=training_settings(config),
        reading=reading_settings(config),
        data="",
        code={},
        version=version,
        trained_by=version,
        weights="",
        tracked={name: tests[name]["fingerprint"] for name in stored["tracked"]},
    )
    accuracy = {name: scores | {"notes": []} for name, scores in stored["accuracy"].items()}
    return stored | {"config": config, "identity": identity, "accuracy": accuracy}


def _from_version_2(stored: Any) -> Any:
    """It had no pretrained backbones, and neither calibrated nor measured its confidence."""
    unmeasured = {"mean_confidence": None, "calibration_error": None}
    return stored | {
        "config": current_config(stored["config"]),
        "accuracy": {name: scores | unmeasured for name, scores in stored["accuracy"].items()},
        "calibration": UNCALIBRATED.copy(),
        "pretrained": None,
    }


def _from_version_3(stored: Any) -> Any:
    """Its models rejected nothing."""
    return stored | {"config": current_config(stored["config"]), "rejection": {}}


def folders_with(root: Path, *names: str) -> Iterator[Path]:
    """Below `root`, those that hold a file or folder of one of these names. Links are followed, each folder once."""
    seen = set()
    for place, folders, files in os.walk(root, followlinks=True):
        real = Path(place).resolve()
        if real not in seen and any(name in files or name in folders for name in names):
            yield Path(place)
        folders[:] = [] if real in seen else sorted(set(folders) - {REPLACED, TRIALS, "wandb"})
        seen.add(real)


def write_metrics(folder: Path, rows: Sequence[Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(folder / METRICS, [columns, *([row.get(column) for column in columns] for row in rows)])


def read_metrics(folder: Path) -> list[dict[str, float]]:
    try:
        with (folder / METRICS).open(newline="", encoding="utf-8") as file:
            return [{column: float(cell) for column, cell in row.items() if cell} for row in csv.DictReader(file)]
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"{folder / METRICS} is missing or damaged. Restore it, or add --retrain.") from error
