"""A run before it starts: its data, its identity and its folder."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from pointdg.data.benchmark import Benchmark
from pointdg.experiment.checks import check_method
from pointdg.experiment.config import Config
from pointdg.experiment.domains import TestSet, TrainingData, load_test_sets, load_training_data, open_benchmark
from pointdg.experiment.identity import training_id
from pointdg.runs import RESULTS
from pointdg.specs import digest

DEFAULT_OUTPUTS = Path("outputs")


@dataclass(frozen=True)
class Run:
    """`config` is complete: planning it again gives the same run."""

    config: Config
    data: TrainingData
    test_sets: dict[str, TestSet]
    unscored: dict[str, str]
    data_fingerprint: str
    id: str
    load_seconds: float

    @property
    def folder(self) -> Path:
        return Path(self.config["output_dir"])

    @property
    def finished(self) -> bool:
        return (self.folder / RESULTS).exists()

    @property
    def tracked(self) -> dict[str, TestSet]:
        wanted = self.config["track_targets"]
        return {name: test for name, test in self.test_sets.items() if wanted and name not in self.data.sources}


def plan(config: Config, parent: Path | None = None, benchmark: Benchmark | None = None) -> Run:
    """Load the data, importing it if need be. With `parent`, the run gets a folder of its own in there."""
    check_method(config)
    started = time.perf_counter()
    benchmark = benchmark or open_benchmark(config)
    data = load_training_data(config, benchmark)
    test_sets, unscored = load_test_sets(
        benchmark, data.sources, benchmark.targets(data.sources), config["data"]["target_split"], data.classes
    )
    config = {**config, "data": {**config["data"], "sources": data.sources}}
    fingerprint = digest(data.fingerprint, {name: test.clouds.fingerprint for name, test in test_sets.items()})
    run_id = digest(training_id(config, data), fingerprint)

    choices = [config["choices"]["method"], config["choices"]["backbone"], "+".join(data.sources)[:60]]
    name = re.sub(r"[^\w+-]", "_", "_".join([*choices, f"seed{config['seed']}", run_id[:8]]))
    folder = Path(config["output_dir"]) if config["output_dir"] and not parent else (parent or DEFAULT_OUTPUTS) / name
    config["output_dir"] = str(folder.expanduser().absolute())
    return Run(config, data, test_sets, unscored, fingerprint, run_id, time.perf_counter() - started)
