"""What a launcher's worker does with a job number. It imports no PyTorch, so a waiting worker is small."""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pointdg.errors import say
from pointdg.files import write_text
from pointdg.training.processes import run_worker

ALIVE = "sweep.lock"


@dataclass(frozen=True)
class Task:
    """`folder` holds each job's config, and gets its log and any error.

    `slots` has the environment of each job that may run at once on this machine. It is empty on a cluster, whose
    jobs outlive the sweep.
    """

    folder: Path
    labels: list[str]
    slots: list[dict[str, str]]

    def __call__(self, config: Any) -> None:
        number = config.job
        log = self.folder / f"{number}.log"
        with self._slot() as environment, log.open("ab") as file:
            say(f"[{number + 1}/{len(self.labels)}] {self.labels[number]} (log: {log})")
            # In a process of its own, a job that crashes takes no other with it, and gives its GPU back whole.
            status = run_worker("job", self.folder / f"{number}.yaml", self._end_with_sweep, environment, file)
        if status:
            lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines() or ["It left no message."]
            reason = f"It was killed by signal {-status}." if status < 0 else lines[-1].removeprefix("Error: ")
            write_text(self.folder / f"{number}.error", f"{reason} (log: {log})")

    @contextmanager
    def _slot(self) -> Iterator[dict[str, str]]:
        if not self.slots:
            yield {}
            return
        for number in itertools.cycle(range(len(self.slots))):
            self._end_with_sweep()
            try:
                held = FileLock(self.folder / f"slot{number}.lock").acquire(timeout=0)
            except Timeout:
                time.sleep(0.5 / len(self.slots))
                continue
            with held:
                yield self.slots[number]
            return

    def _end_with_sweep(self) -> None:
        try:
            if self.slots:
                with FileLock(self.folder / ALIVE, timeout=0):
                    sys.exit("The sweep has ended.")
        except Timeout:
            pass
