"""Read many objects in parallel, a small block at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby

import numpy as np
from threadpoolctl import threadpool_limits

from pointdg.data.copies import SIGNATURE_SIZE
from pointdg.data.listing import Item
from pointdg.data.prepare import Preparation, Prepared
from pointdg.data.readers import naming
from pointdg.data.readers.shape import MAX_FILE_BYTES
from pointdg.data.readers.stacks import Stack
from pointdg.errors import UserError, printable

MAX_WORKERS = 8
BLOCK_OBJECTS = 256
BLOCK_BYTES = 8 << 20
# With fewer blocks than this, starting processes costs more than it saves.
PARALLEL_FROM_BLOCKS = 12

Block = tuple[Prepared, list[str]]


def import_blocks(items: Sequence[Item], preparation: Preparation, title: str) -> Iterator[Block]:
    """(objects, problems) for consecutive runs of `items`. An object that cannot be used is all NaN."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(escape(printable(title)), total=len(items))
        for block, problems in _read_all(items, preparation):
            progress.advance(task, len(block.cloud))
            yield block, problems


def _read_all(items: Sequence[Item], preparation: Preparation) -> Iterator[Block]:
    sizes = [_cost_in_bytes(item) for item in items]
    runs = list(_runs(items, sizes))
    if len(runs) < PARALLEL_FROM_BLOCKS:
        with threadpool_limits(1, "blas"):  # Waking its threads costs more than cleaning's small products.
            yield from (_read_run(run, preparation) for run in runs)
        return
    import joblib

    # Huge files get fewer workers, so that together they need no more memory than one file at the limit.
    workers = max(1, min(joblib.cpu_count(), MAX_WORKERS, MAX_FILE_BYTES // max(1, *sizes)))
    with joblib.parallel_config("loky", idle_worker_timeout=5):
        parallel = joblib.Parallel(workers, return_as="generator", batch_size=1)
    # A window at a time, or finished blocks would pile up behind a slow disk or one slow file.
    window = 16 * workers
    for start in range(0, len(runs), window):
        yield from parallel(joblib.delayed(_read_run)(run, preparation) for run in runs[start : start + window])


def _cost_in_bytes(item: Item) -> int:
    try:
        return os.path.getsize(item.path) if item.row is None else 0  # noqa: PTH202
    except OSError:
        return 0


def _runs(items: Sequence[Item], sizes: Sequence[int]) -> Iterator[Sequence[Item]]:
    start = total = 0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= BLOCK_BYTES or stop - start == BLOCK_OBJECTS or stop == len(items):
            yield items[start:stop]
            start, total = stop, 0


def _read_run(items: Sequence[Item], preparation: Preparation) -> Block:
    clouds = np.full((len(items), *preparation.shape), np.nan, np.float32)
    signatures = np.zeros((len(items), SIGNATURE_SIZE), np.float32)
    problems = []
    for path, same_file in groupby(enumerate(items), key=lambda pair: pair[1].path):
        with ExitStack() as closing:
            stack = None
            for index, item in same_file:
                try:
                    with naming(item.name):
                        if item.row is None:
                            clouds[index], signatures[index] = preparation.of_file(path, item.up)
                            continue
                        if stack is None:
                            stack = closing.enter_context(Stack(path))
                        points = stack.cloud(item.row, preparation.columns)
                        clouds[index], signatures[index] = preparation.of_points(points, item.up)
                except UserError as error:
                    problems.append(str(error))
    return Prepared(clouds, signatures), problems
