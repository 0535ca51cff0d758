"""Benchmarks that list and load each domain once, however many jobs ask."""

from collections.abc import Callable
from typing import Any

from pointdg.config.data import open_benchmark
from pointdg.config.schema import Config
from pointdg.data.benchmark import Benchmark
from pointdg.errors import UserError


class Benchmarks:
    def __init__(self) -> None:
        self._open: dict[str, Benchmark] = {}

    def __call__(self, config: Config) -> Benchmark:
        benchmark = open_benchmark(config)
        key = repr((config["benchmark"], vars(benchmark)))
        if key not in self._open:
            self._open[key] = _with_memory(benchmark)
        return self._open[key]


def _with_memory(benchmark: Benchmark) -> Benchmark:
    plain = benchmark.with_points(benchmark.num_points)  # A later copy would answer from the original's memory.
    remembered = {name: getattr(benchmark, name) for name in ("load", "has_split", "targets", "unusable")}
    remembered["with_points"] = lambda count: _with_memory(plain.with_points(count))
    for name, function in remembered.items():
        setattr(benchmark, name, _remembering(function))
    return benchmark


def _remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Failures are remembered too: a download that fails is not tried again for every job."""
    answers: dict[str, Any] = {}

    def remembered(*arguments: Any, **named: Any) -> Any:
        key = repr((arguments, named))
        if key not in answers:
            try:
                answers[key] = function(*arguments, **named)
            except UserError as error:
                answers[key] = error
        if isinstance(answers[key], UserError):
            raise answers[key]
        return answers[key]

    return remembered
