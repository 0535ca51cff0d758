"""The source's training objects with more points than the network takes, for scans to be simulated from."""

from collections.abc import Sequence

import numpy as np

from pointdg.data.benchmark import Benchmark, FileBenchmark
from pointdg.data.clouds import Clouds
from pointdg.data.domains import training_split
from pointdg.data.importing import import_blocks

_PROBED = 24
# Objects with fewer distinct points than the rest get repeats, and a simulated camera sees through them.
_SPARSER_SHARE = 0.1


def load_densely(
    benchmark: Benchmark, sources: Sequence[str], most: int, draw_tests: bool = True
) -> tuple[Clouds, ...]:
    """Each source's training split at up to `most` points, or nothing if the files have too few more than usual."""
    usual = benchmark.num_points
    if most <= usual:
        return ()
    available = min(_points_in(benchmark.with_points(most), source, sources) for source in sources)
    # In steps, so that one file more or less seldom means another import.
    count = most if available >= most else available // (usual // 2) * (usual // 2)
    if count <= usual:
        return ()
    return tuple(training_split(benchmark.with_points(count), source, sources, draw_tests) for source in sources)


def _points_in(benchmark: Benchmark, domain: str, sources: Sequence[str]) -> int:
    """The distinct points that most objects have, up to the benchmark's count. A few are read to tell."""
    if isinstance(benchmark, FileBenchmark):
        items = [item for item in benchmark.listing(domain, "train", sources).items if item.side != "test"]
        blocks = import_blocks(items[:: len(items) // _PROBED + 1], benchmark.preparation_of(domain), domain)
        probed = np.concatenate([block.cloud for block, _ in blocks])
    else:
        clouds = benchmark.load(domain, "train", sources)
        probed = clouds.read(slice(None, None, len(clouds) // _PROBED + 1))
    return int(np.quantile([len(np.unique(cloud, axis=0)) for cloud in probed], _SPARSER_SHARE))
