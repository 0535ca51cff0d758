"""A run before it starts: its data, its identity, its folder and how far it has got there."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pointdg.config.checks import check_method
from pointdg.config.data import open_benchmark, source_names
from pointdg.config.schema import Config, checked
from pointdg.data.benchmark import Benchmark
from pointdg.data.domains import TrainingData
from pointdg.data.held_out import TestSet, load_test_sets, require_same_units
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint, Preprocessing
from pointdg.runs import IDENTITY, LAST, RESULTS, Identity, Results, differences, folders_with, read_json, read_results
from pointdg.specs import digest
from pointdg.training.identity import identify
from pointdg.training.loading import preprocessing_of, training_data

DEFAULT_OUTPUTS = Path("outputs")


@dataclass(frozen=True)
class Stored:
    """What a folder holds. `results` is None if they are missing or damaged."""

    folder: Path
    identity: Identity
    results: Results | None

    @classmethod
    def read(cls, folder: Path) -> "Stored | None":
        identity = results = None
        with suppress(UserError):
            results = read_results(folder)
            identity = results["identity"]
        with suppress(UserError):
            identity = checked(Identity, read_json(folder / IDENTITY))
        return cls(folder, identity, results) if identity else None

    def has_its_weights(self) -> bool:
        """Whether best.ckpt is the one that training ended with. Format 1 did not record which that was."""
        try:
            return self.identity["weights"] in ("", Checkpoint.read(self.folder).weights_digest)
        except UserError:
            return False


def stored_runs(parent: Path) -> list[Stored]:
    return [*filter(None, map(Stored.read, folders_with(parent, IDENTITY, RESULTS)))]


@dataclass(frozen=True)
class Run:
    """`config` is complete: planning it again gives the same run. `twins` are folders of the same training."""

    config: Config
    benchmark: Benchmark
    data: TrainingData
    test_sets: dict[str, TestSet]
    unscored: dict[str, str]
    identity: Identity
    load_seconds: float
    twins: Sequence[Path] = ()
    passed_over: str = ""

    @property
    def folder(self) -> Path:
        return Path(self.config["output_dir"] or "")

    @property
    def fingerprint(self) -> str:
        return digest(self.data.fingerprint, {name: test.clouds.fingerprint for name, test in self.test_sets.items()})

    @property
    def tracked(self) -> dict[str, TestSet]:
        wanted = self.config["track_targets"]
        return {name: test for name, test in self.test_sets.items() if wanted and name not in self.data.sources}

    @property
    def preprocessing(self) -> Preprocessing:
        return preprocessing_of(self.config, self.benchmark, self.data)

    def conflicts(self, stored: Stored) -> list[str]:
        """Why the stored weights are not this run's."""
        same_data = stored.identity["data"] == self.data.fingerprint
        if not stored.identity["data"] and (results := stored.results):  # Format 1 has it only with the test sets'.
            splits = results["data"]["splits"]
            tests = {
                name: splits[f"{name}/{each['split']}"]["fingerprint"] for name, each in results["accuracy"].items()
            }
            same_data = digest(self.data.fingerprint, tests) == results["data"]["fingerprint"]
        other_data = "its training objects, or the way they are prepared, have changed"
        if stored.identity["trained_by"] != self.identity["version"]:
            other_data += f" since pointdg {stored.identity['trained_by']}"
        return differences(self.identity, stored.identity) or ([] if same_data else [other_data])

    def is_scored(self, stored: Stored) -> bool:
        """Whether the stored results are on today's test sets, and from format 3 on, calibrated as asked."""
        if not (results := stored.results):
            return False
        recalibrated = results["format_version"] >= 3 and results["config"]["calibration"] != self.config["calibration"]
        if recalibrated and stored.has_its_weights():
            return False
        scored = {name: (each["split"], each["notes"]) for name, each in results["accuracy"].items()}
        wanted = {name: (test.split, test.notes) for name, test in self.test_sets.items() if test.objects}
        same_sets = results["data"]["fingerprint"] == self.fingerprint
        return same_sets and scored == wanted and results["unscored"].keys() == self.unscored.keys()

    @property
    def status(self) -> str:
        stored = Stored.read(self.folder)
        if stored is None or self.conflicts(stored):
            return "to score" if stored is None and any(self.trained_twins()) else "to do"
        if stored.identity["weights"] is None:
            return "to resume" if (self.folder / LAST).exists() else "to do"
        return "done" if self.is_scored(stored) else "to score"

    def trained_twins(self) -> Iterator[Stored]:
        return (twin for twin in map(Stored.read, self.twins) if twin and twin.has_its_weights())


def plan(
    config: Config,
    parent: Path = DEFAULT_OUTPUTS,
    benchmark: Benchmark | None = None,
    known: Sequence[Stored] | None = None,
    retrain: bool = False,
) -> Run:
    """Load the data, importing it if need be. With no `output_dir`, find the run among the `known` in `parent`."""
    check_method(config)
    started, benchmark = time.perf_counter(), benchmark or open_benchmark(config)
    settings = config["data"].copy()
    settings["sources"] = sources = source_names(config, benchmark)
    config = {**config, "data": settings}
    data = training_data(config, benchmark, sources)
    domains = [*sources, *benchmark.targets(sources)]
    rejects = bool(config["calibration"]["reject"])
    asked = settings["target_split"], data.seen, data.classes, sources, rejects
    tests, unscored = load_test_sets(benchmark, domains, *asked)
    if settings["val_scans"]:  # The source is then not meant to have objects to spare.
        unscored = {domain: reason for domain, reason in unscored.items() if domain not in sources}
    if settings["keep_scale"]:
        require_same_units(tests, data.radii)
    identity = identify(config, data)
    run = Run(config, benchmark, data, tests, unscored | benchmark.unusable(), identity, time.perf_counter() - started)

    if config["output_dir"]:
        folder, twins = Path(config["output_dir"]), []
    else:
        known = stored_runs(parent) if known is None else known
        alike = [each for each in known if each.identity["settings"] == identity["settings"]]
        twins = [each for each in alike if not run.conflicts(each)]
        if alike and not twins:
            run = replace(run, passed_over=f"Not reusing {alike[-1].folder}: {run.conflicts(alike[-1])[0]}.")
        # Its own scores if they exist; else a run that differs only in what its targets hold, to be scored again.
        own = [
            *filter(run.is_scored, twins),
            *(each for each in twins if each.identity["reading"] == identity["reading"]),
        ]
        choices = [config["choices"]["method"], config["choices"]["backbone"], "+".join(sources)[:60]]
        name = re.sub(r"[^\w+-]", "_", "_".join([*choices, f"seed{config['seed']}", identity["id"][:8]]))
        folder = own[0].folder if own else parent / name
    config["output_dir"] = str(folder.expanduser().absolute())
    if retrain:
        return run
    if (stored := Stored.read(run.folder)) and not run.conflicts(stored):
        identity["id"] = stored.identity["id"]
    return replace(run, twins=[twin.folder for twin in twins])
