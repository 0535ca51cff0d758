"""The benchmark that a config names."""

from collections.abc import Mapping
from typing import Any

from pointdg.config.schema import Config
from pointdg.data.benchmark import Benchmark, Columns
from pointdg.data.own_scans import OwnScans
from pointdg.specs import build


def open_benchmark(config: Config) -> Benchmark:
    data = config["data"]
    # Only if set, so that a benchmark of the user's need not know them.
    optional = _given(data, "clean", "columns", "keep_scale", "units", "remove_background")
    places = {"root": data["root"], "cache_dir": data["cache_dir"]}
    return build(
        config["benchmark"], **places, num_points=data["num_points"], align=data["align"], up=data["up"], **optional
    )


def open_scans(config: Config, up: str, columns: Columns | None, units: str | None) -> OwnScans:
    data = config["data"]
    shared = _given(data, "cache_dir", "num_points", "clean", "keep_scale", "remove_background")
    return OwnScans(root=data["scans"], up=up, columns=columns, units=units, **shared)


def _given(data: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: data[name] for name in names if data[name] is not None}


def source_names(config: Config, benchmark: Benchmark) -> list[str]:
    return config["data"]["sources"] or [benchmark.default_source]
