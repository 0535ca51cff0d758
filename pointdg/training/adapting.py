"""`pointdg.adapt`: a run of method=self_training that takes its network and its source from a trained model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pointdg.config.checks import require_read
from pointdg.config.compose import Composer
from pointdg.config.data import open_benchmark, source_names
from pointdg.config.overrides import key_of, override_for
from pointdg.config.schema import Config
from pointdg.config.settings import within
from pointdg.data.benchmark import require_count
from pointdg.data.clouds import class_key
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint, require_trusted
from pointdg.runs import BEST, RESULTS, Results, read_results
from pointdg.training.api import all_overrides
from pointdg.training.plan import Run, plan
from pointdg.training.run import execute
from pointdg.training.suggesting import suggest_labels

SUGGESTED = 20
_FIXED = ("backbone", "head", "model", "init_from", "target", "data.scans", "data.num_points", "data.align")
_FRAME = ("keep_scale", "any_orientation", "remove_background")
_SOURCE = (
    "root",
    "cache_dir",
    "sources",
    "up",
    "clean",
    "columns",
    "units",
    "target_split",
    "val_fraction",
    "val_scans",
)
_SENSOR = "pointdg.transforms.scanner.VirtualScan"


def adapt(
    model: str | Path,
    scans: str | Path,
    *overrides: str,
    config_dir: str | Path | None = None,
    retrain: bool = False,
    trust: bool = False,
    suggest: int = SUGGESTED,
    **settings: Any,
) -> Results:
    """Do what `pointdg adapt` does. The model stays as it is, and the adapted one is a new run.

    Args:
        model: A run's folder, or its best.ckpt.
        scans: A folder of unlabelled scans, of class folders with labelled ones, or of both.
        *overrides: As on the command line.
        config_dir: A folder with your own config files.
        retrain: Adapt again even if that is finished.
        trust: Lets the model import classes from outside pointdg.
        suggest: How many unlabelled scans to name in the run's to_label.csv, as most worth labelling.
        **settings: More overrides, as Python values.

    Returns:
        The content of the new run's results.json.

    Example:
        pointdg.adapt("model", "my_scans", "data.scans_up=y", output_dir="adapted")
    """
    run = plan_adaptation(Composer(config_dir), model, scans, all_overrides(overrides, settings), trust, retrain)
    return adapt_and_suggest(run, retrain, suggest)[0]


def adapt_and_suggest(run: Run, retrain: bool, count: int) -> tuple[Results, list[tuple[str, str, float]]]:
    require_count("suggest", count, least=0)
    return execute(run, retrain), suggest_labels(run, count)


def plan_adaptation(
    composer: Composer, model: str | Path, scans: str | Path, overrides: Sequence[str], trust: bool, retrain: bool
) -> Run:
    keys = [*map(key_of, overrides)]
    for key in keys:
        if within(key, *_FIXED, *(f"data.{name}" for name in _FRAME)) or key == "method":
            raise UserError(f"{key} can't be set: adapt takes it from the model and the folder of scans. Remove it.")
    path = Path(model).expanduser().absolute()
    path = path / BEST if path.is_dir() else path
    checkpoint = Checkpoint.read(path)
    checkpoint.network(trust)
    if not checkpoint.preprocessing["align"]:
        raise UserError("This model was trained with data.align=false, so it has no up axis to simulate scans about.")
    earlier = _earlier_config(path, checkpoint, trust)
    if not (earlier or "benchmark" in keys):
        raise UserError(
            f"adapt keeps training on the model's source, and there is no {RESULTS} beside {path} to say where that "
            "is. Give the run's own folder, or name the source as in training: benchmark=folder data.root=FOLDER."
        )

    if checkpoint.threshold is not None and not earlier and "calibration" not in keys:
        raise UserError(f"Without its {RESULTS}, the model's threshold can't be set again. Give the run's own folder.")

    given = ["method=self_training", override_for("init_from", path), override_for("data.scans", Path(scans))]
    inherited = [each for each in _as_it_trained(checkpoint, earlier) if key_of(each) not in keys]
    config = composer([*given, *inherited, *overrides])
    for group in ("augment", "calibration"):
        if earlier and f"{group}=none" in inherited:
            config["choices"][group] = earlier["choices"][group]
    if not any(within(key, "method.scan_augment") for key in keys):
        _no_bolder(config["method"]["scan_augment"]["pose"], config["augment"].get("pose") or {})
    require_read(overrides, [config])
    _inherit(config, checkpoint, earlier, keys)
    try:
        benchmark = open_benchmark(config)
        benchmark.targets(source_names(config, benchmark))
    except UserError as error:
        raise UserError(f"adapt keeps training on the model's source, and can't find it. {error}") from error
    run = plan(config, benchmark=benchmark, retrain=retrain)
    if run.folder.resolve() == path.parent.resolve():
        raise UserError(f"{run.folder} holds the model that is being adapted. Choose another output folder.")
    if {*map(class_key, run.data.classes)} != {*map(class_key, checkpoint.classes)}:
        classes = f"{', '.join(run.data.classes)}, and the model {', '.join(checkpoint.classes)}"
        raise UserError(f"The source has the classes {classes}. Set data.root to the data that it trained on.")
    return run


def _as_it_trained(checkpoint: Checkpoint, earlier: Config | None) -> Iterator[str]:
    """Overrides for the model's frame, sensor, calibration and decoys. A group starts from none, or it would merge."""
    stored = checkpoint.preprocessing
    yield from (f"data.{name}=true" for name in _FRAME if stored.get(name))
    if earlier and (earlier["augment"].get("corruption") or {}).get("_target_") == _SENSOR:
        yield from ("augment=none", override_for("++augment", earlier["augment"]))
    elif stored["keep_scale"]:
        yield "augment=parts"
    if earlier and earlier["calibration"]["augment"]:
        yield from ("calibration=none", override_for("++calibration", earlier["calibration"]))
    if earlier and earlier["method"].get("decoys"):  # Or it would unlearn what to turn down.
        yield from (override_for(f"method.{name}", earlier["method"][name]) for name in ("decoys", "label_smoothing"))
        yield from (override_for(f"data.{name}", earlier["data"][name]) for name in ("batch_size", "dense_points"))


def _no_bolder(pose: dict[str, Any], than: Mapping[str, Any]) -> None:
    """Where handedness or proportions tell the source's classes apart, they tell the scans' too."""
    pose["mirror"] &= than.get("mirror", False)
    pose["stretch"] = min(pose["stretch"], than.get("stretch", 1.0))


def _earlier_config(path: Path, checkpoint: Checkpoint, trust: bool) -> Config | None:
    """That of the run which made this checkpoint, if its results lie beside it."""
    if not path.with_name(RESULTS).exists():
        return None
    results = read_results(path.parent)
    if results["identity"]["weights"] not in ("", checkpoint.weights_digest):
        return None
    if not trust:
        require_trusted(results["config"]["benchmark"], "pointdg.data.benchmarks.")
        for group in (results["config"]["augment"], results["config"]["calibration"]):
            require_trusted(dict(group), "pointdg.transforms.")
    return results["config"]


def _inherit(config: Any, checkpoint: Checkpoint, earlier: Any, keys: Sequence[str]) -> None:
    """The network, and whatever says which objects the source has and which of them validate."""

    def keep(node: dict[str, Any], prefix: str, values: Mapping[str, Any]) -> None:
        node |= {name: value for name, value in values.items() if not any(within(key, prefix + name) for key in keys)}

    spec, stored = dict(checkpoint.model), checkpoint.preprocessing
    config |= {"backbone": spec.pop("backbone"), "head": spec.pop("head"), "model": spec}
    config["choices"]["backbone"] = earlier["choices"]["backbone"] if earlier else "stored"
    source: dict[str, Any] = {"sources": checkpoint.training["sources"], "clean": stored["clean"]}
    source["up"] = {
        name: axis for name, axis in stored["up"].items() if name in source["sources"] and axis != "z"
    } or None
    if earlier and "benchmark" not in keys:
        source = {name: earlier["data"][name] for name in _SOURCE}
        config["benchmark"] = earlier["benchmark"] | {
            name: value for name, value in config["benchmark"].items() if f"benchmark.{name}" in keys
        }
        config["choices"]["benchmark"] = earlier["choices"]["benchmark"]
    if "source" in keys:
        del source["sources"]
    keep(config, "", {"seed": earlier["seed"]} if earlier else {})
    keep(config["data"], "data.", source | {"num_points": stored["num_points"]})
