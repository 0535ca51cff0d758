"""Finished runs, and what must be the same for two of them to be compared."""

import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pointdg.errors import UserError
from pointdg.runs import RESULTS, Results, read_results

Protocol = dict[str, Any]

# In a run's folder: an empty file for each experiment that used the run, and may not have started it.
USED_BY = ".experiments"

_NEEDED = {"id", "setting", "classes", "accuracy", "unscored", "tracked", "data", "config"}
_NOT_PROTOCOL = {
    *("seed", "target", "data.sources"),
    *("output_dir", "logger", "choices", "data.root", "data.cache_dir", "trainer.enable_progress_bar"),
}


def protocol(config: Mapping[str, Any], prefix: str = "") -> Protocol:
    """The settings by their dotted names, less the seed, the domains, paths, logging and those that are null."""
    flat: Protocol = {}
    for name, value in config.items():
        key = f"{prefix}{name}"
        if key in _NOT_PROTOCOL or value is None:
            continue
        if isinstance(value, Mapping):
            flat |= protocol(value, f"{key}.")
        elif isinstance(value, list) or (key.startswith("trainer.limit_") and isinstance(value, float)):
            flat[key] = json.dumps(value, separators=(",", ":"))  # A limit of 1.0 is not one of 1.
        else:
            flat[key] = value
    return flat


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    results: Results

    @property
    def id(self) -> str:
        return self.results["id"]

    @property
    def choices(self) -> dict[str, str]:
        return self.results["config"]["choices"]

    @functools.cached_property
    def experiments(self) -> set[str]:
        started = [self.choices["experiment"]] if "experiment" in self.choices else []
        return {*started, *(path.name for path in (self.folder / USED_BY).glob("*"))}

    @property
    def seed(self) -> int:
        return self.results["config"]["seed"]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.results["config"]["data"]["sources"])

    @property
    def target(self) -> str | None:
        return self.results["config"]["target"]

    @property
    def domains(self) -> set[str]:
        return {*self.results["accuracy"], *self.results["unscored"]}

    @functools.cached_property
    def protocol(self) -> Protocol:
        return protocol(self.results["config"])

    @property
    def data_name(self) -> str:
        root, benchmark = self.results["config"]["data"]["root"], self.choices["benchmark"]
        return f"{benchmark} ({Path(root).name})" if root and Path(root).name and benchmark != "toy" else benchmark

    def data_facts(self) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """Pairs that any other run on the same files agrees with. The clouds depend on how they were prepared."""
        record, data = self.results["data"], self.results["config"]["data"]
        classes, prepared = tuple(self.results["classes"]), (data["align"], data["num_points"], repr(data["up"]))
        yield (self.choices["benchmark"], data["root"]), None  # One place is something in common, but proves nothing.
        yield (self.sources, "classes"), classes
        yield (self.sources, self.target, prepared, data["target_split"]), record["fingerprint"]
        for name, split in record["splits"].items():
            yield (name, classes), split["objects"]
            yield (name, classes, prepared), split["fingerprint"]


def find_runs(folder: Path) -> tuple[list[FinishedRun], list[str]]:
    """The runs anywhere below `folder`, a copied one once, and what is wrong with each that can't be read."""
    runs: dict[str, FinishedRun] = {}
    problems = []
    for path in _results_files(folder):
        try:
            results = read_results(path.parent)
            if not results.keys() >= _NEEDED:
                raise UserError(f"{path} is not a training run's.")
            runs.setdefault(results["id"], FinishedRun(path.parent, results))
        except (UserError, OSError) as error:
            problems.append(str(error))
    return [*runs.values()], problems


def _results_files(folder: Path) -> Iterator[Path]:
    """Links to folders are followed, each folder once."""
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        real = Path(place).resolve()
        folders[:] = [] if real in seen else sorted(folders)
        seen.add(real)
        if RESULTS in files:
            yield Path(place, RESULTS)


def by_data(runs: Sequence[FinishedRun]) -> list[list[FinishedRun]]:
    """Groups of runs whose data have something in common, and nothing that differs."""
    groups: list[tuple[dict[Any, Any], list[FinishedRun]]] = []
    for run in runs:
        facts = dict(run.data_facts())
        for known, members in groups:
            if known.keys() & facts.keys() and all(known.get(key, value) == value for key, value in facts.items()):
                known.update(facts)
                members.append(run)
                break
        else:
            groups.append((facts, [run]))
    return [members for _, members in groups]
