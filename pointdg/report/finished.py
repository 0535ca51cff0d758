"""Finished runs, and what must be the same for two of them to be compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pointdg.config.schema import Config
from pointdg.errors import UserError
from pointdg.inference.scores import omissions
from pointdg.runs import RESULTS, Identity, Results, differences, folders_with, read_results
from pointdg.specs import digest


@dataclass(frozen=True, eq=False)
class FinishedRun:
    folder: Path
    results: Results

    @property
    def identity(self) -> Identity:
        return self.results["identity"]

    @property
    def config(self) -> Config:
        return self.results["config"]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.config["data"]["sources"] or ())

    @property
    def data_name(self) -> str:
        root, benchmark = self.config["data"]["root"], self.config["choices"]["benchmark"]
        return f"{benchmark} ({Path(root).name})" if root and Path(root).name and benchmark != "toy" else benchmark

    @property
    def rejecting(self) -> str:
        """The settings of a threshold for "unknown", which change the scores and not the training."""
        return digest(self.config["calibration"]) if self.config["calibration"]["reject"] else ""

    def is_other_seed_of(self, other: "FinishedRun") -> bool:
        same_data = self.results["data"]["fingerprint"] == other.results["data"]["fingerprint"]
        other_seed = self.config["seed"] != other.config["seed"]
        alike = same_data and self.rejecting == other.rejecting
        return alike and other_seed and not differences(self.identity, other.identity, ignoring=["seed"])

    def data_facts(self) -> Iterator[tuple[object, object]]:
        """Pairs that any other run on the same files agrees with. The clouds depend on how they were prepared."""
        record, data, classes = self.results["data"], self.config["data"], tuple(self.results["classes"])
        prepared = repr([data["align"], data["num_points"], data["up"], data["clean"]])
        yield (self.config["choices"]["benchmark"], data["root"]), None  # Something in common, but it proves nothing.
        yield (self.sources, "classes"), classes
        yield (self.sources, self.config["target"], prepared, data["target_split"]), record["fingerprint"]
        for name, split in record["splits"].items():
            # What is left to score may depend on what was trained on.
            own = self.config["choices"]["benchmark"] == "folder" or any(omissions(self.results))
            trained = (self.sources, self.config["target"]) if own and not name.endswith("/train") else None
            yield (name, classes, prepared, trained), split["fingerprint"]


def find_runs(folder: Path) -> tuple[list[FinishedRun], list[str]]:
    """The runs anywhere below `folder`, a copied one once, and what is wrong with each that can't be read."""
    runs: dict[tuple[str, ...], FinishedRun] = {}
    problems = []
    for place in folders_with(folder, RESULTS):
        try:
            run = FinishedRun(place, read_results(place))
            runs.setdefault((run.results["id"], run.results["data"]["fingerprint"], run.rejecting), run)
        except UserError as error:
            problems.append(str(error))
    return [*runs.values()], problems


def by_settings(runs: Sequence[FinishedRun]) -> list[list[FinishedRun]]:
    """The groups that may be averaged: runs that differ in their seeds, and in nothing else."""
    groups: list[list[FinishedRun]] = []
    for run in runs:
        group = next((group for group in groups if all(map(run.is_other_seed_of, group))), None)
        if group is None:
            groups.append(group := [])
        group.append(run)
    return groups


def by_data(runs: Sequence[FinishedRun]) -> list[list[FinishedRun]]:
    """Groups of runs whose data have something in common, and nothing that differs."""
    groups: list[tuple[dict[object, object], list[FinishedRun]]] = []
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
