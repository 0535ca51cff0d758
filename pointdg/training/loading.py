"""From a config to the data that it trains on, and to the record of how that was prepared."""

from dataclasses import replace

from pointdg.config.data import open_scans
from pointdg.config.schema import Config
from pointdg.data.batches import UNLABELLED, Objects
from pointdg.data.benchmark import Benchmark
from pointdg.data.clouds import OWN_SCANS, class_key
from pointdg.data.dense import load_densely
from pointdg.data.domains import TrainingData, load_training_data
from pointdg.data.prepare import up_axis
from pointdg.data.simulated import evenly_by_class, simulate
from pointdg.data.units import require_one_unit, require_size_of_class, unit_name
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint, Preprocessing
from pointdg.inference.classifier import Classifier, agreed
from pointdg.inference.scores import UNKNOWN
from pointdg.inference.scoring import answers_for, as_read, seen_by
from pointdg.specs import locate
from pointdg.training.building import build_augment

_SCANS_UP, _SCANS_COLUMNS = "--up AXIS (or data.scans_up=)", "--columns X,Y,Z (or data.scans_columns=)"
_SCANS_UNITS = "--units UNIT (or data.scans_units=)"


def preprocessing_of(config: Config, benchmark: Benchmark, data: TrainingData) -> Preprocessing:
    settings, known = config["data"], benchmark.published and not isinstance(benchmark.up, str)
    up = {name: benchmark.up_of(name) for name in ([*benchmark.up] if known else benchmark.domains)}
    columns = {name: benchmark.preparation_of(name).columns for name in benchmark.domains if settings["columns"]}
    # New files are like the targets, where there are any.
    targets = (benchmark.targets(data.sources) or data.sources) if settings["keep_scale"] else []
    units = {name: benchmark.preparation_of(name).unit or "mm" for name in benchmark.domains if name in targets}
    if settings["scans"]:
        start = Checkpoint.read(config["init_from"]).preprocessing if config["init_from"] else None
        axes = {} if settings["any_orientation"] else start["up"] if start else up
        up[OWN_SCANS] = up_axis(settings["scans_up"] or agreed(axes, "z", "up axes", _SCANS_UP))
        earlier = start["columns"] if start else columns
        columns[OWN_SCANS] = settings["scans_columns"] or agreed(earlier, None, "columns", _SCANS_COLUMNS)
        if settings["keep_scale"]:
            usual = start["units"] if start else units
            units[OWN_SCANS] = unit_name(settings["scans_units"] or agreed(usual, "mm", "units", _SCANS_UNITS))
    return Preprocessing(
        published=benchmark.published,
        num_points=settings["num_points"],
        align=settings["align"],
        clean=settings["clean"],
        up=up,
        columns={name: [*named] if named else None for name, named in columns.items()},
        keep_scale=bool(settings["keep_scale"]),
        units=units,
        radii=data.radii if settings["keep_scale"] else [],
        any_orientation=bool(settings["any_orientation"]),
        remove_background=bool(settings["remove_background"]),
    )


def training_data(config: Config, benchmark: Benchmark, sources: list[str]) -> TrainingData:
    settings, seed = config["data"], config["seed"]
    holds_out = not settings["val_scans"]
    data = load_training_data(
        benchmark, sources, settings["val_fraction"] * holds_out, seed, config["target"], holds_out
    )
    if settings["val_fraction"] not in (0, 0.1) and (data.validation.column("sides") == "val").any():
        raise UserError("data.val_fraction would do nothing: the source has a val split of its own. Remove it.")
    if config["calibration"]["reject"] and UNKNOWN in map(class_key, data.classes):
        raise UserError(f"A class is named {UNKNOWN}, as a rejection is. Rename it, or set calibration.reject=null.")
    if settings["keep_scale"]:
        require_one_unit(data.radii, data.classes)
    if settings["scans"]:
        data = data.with_scans(_own_scans(config, preprocessing_of(config, benchmark, data), data))
    elif locate(config["method"]).takes_scans:
        data = replace(data, target=None, scans=data.target and _as_its_start_reads(config, data.target))
    if settings["dense_points"] and not data.target:
        data = replace(data, dense=load_densely(benchmark, sources, settings["dense_points"], holds_out))
    if count := settings["val_scans"]:
        chosen, scanner = (
            evenly_by_class(data.train, count, count, seed),
            build_augment(config["augment"], config, "augment"),
        )
        data = replace(data, validation=simulate(data.densely(chosen), scanner, settings["num_points"], seed))
    seen = data.seen
    if config["init_from"]:
        start = Checkpoint.read(config["init_from"])
        axes = {axis for domain, axis in start.preprocessing["up"].items() if domain != OWN_SCANS} - {"z"}
        seen = seen.after(seen_by(start))
        if axes and not (settings["up"] or benchmark.published) and settings["align"]:
            raise UserError(f"init_from's files had {' or '.join(sorted(axes))} up. Say what these have, with data.up.")
    if settings["split_checkpoint"]:
        teacher = Checkpoint.read(settings["split_checkpoint"])
        seen = replace(seen, domains=sorted({*seen.domains, *teacher.training["seen"]}))
    return replace(data, seen=seen)


def _own_scans(config: Config, stored: Preprocessing, data: TrainingData) -> Objects:
    folder = open_scans(config, stored["up"][OWN_SCANS], stored["columns"][OWN_SCANS], stored["units"].get(OWN_SCANS))
    scans = folder.objects(data.classes)
    if stored["keep_scale"]:
        require_size_of_class(scans, data.radii, str(folder.root), _SCANS_UNITS)
    return _as_its_start_reads(config, scans)


def _as_its_start_reads(config: Config, scans: Objects) -> Objects:
    """Without their backgrounds, and without the unlabelled ones that the model to be adapted rejects."""
    if not (config["data"]["remove_background"] or config["calibration"]["reject"]):
        return scans
    if not config["init_from"]:
        raise UserError("Only a trained model can tell these scans from their background. Train, then pointdg adapt.")
    answers = answers_for(Classifier(Checkpoint.read(config["init_from"]), trust=True), scans)
    kept = answers.known.numpy() | (scans.labels != UNLABELLED)
    if not kept.any():
        raise UserError("The model rejects every scan as unknown. Put a few of each class into folders named for it.")
    scans = as_read(scans, answers)
    notes = [] if kept.all() else [f"{(~kept).sum()} unlabelled scan(s) that the model rejects left out"]
    return replace(scans[kept], domains=tuple(replace(each, notes=(*each.notes, *notes)) for each in scans.domains))
