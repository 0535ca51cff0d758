"""The benchmark that a config names."""

from pointdg.config.schema import Config
from pointdg.data.benchmark import Benchmark, Columns
from pointdg.data.own_scans import OwnScans
from pointdg.specs import build


def open_benchmark(config: Config) -> Benchmark:
    data = config["data"]
    # Only if set, so that a benchmark of the user's need not know them.
    optional = {
        name: value for name, value in (("clean", data["clean"]), ("columns", data["columns"])) if value is not None
    }
    places = {"root": data["root"], "cache_dir": data["cache_dir"]}
    return build(
        config["benchmark"], **places, num_points=data["num_points"], align=data["align"], up=data["up"], **optional
    )


def open_scans(config: Config, up: str, columns: Columns | None) -> OwnScans:
    data = config["data"]
    root, cache, size = data["scans"], data["cache_dir"], data["num_points"]
    return OwnScans(root=root, cache_dir=cache, num_points=size, up=up, clean=data["clean"], columns=columns)


def source_names(config: Config, benchmark: Benchmark) -> list[str]:
    return config["data"]["sources"] or [benchmark.default_source]
