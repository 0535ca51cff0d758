"""Child processes that end with their parent, so that a killed run leaves nothing writing to its folder."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO


def run_worker(
    role: str,
    config: Path,
    every_second: Callable[[], None] = lambda: None,
    environment: Mapping[str, str] | None = None,
    log: IO[bytes] | None = None,
) -> int:
    """The exit status of `pointdg.training.worker`."""
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **(environment or {})}
    command = [sys.executable, "-m", "pointdg.training.worker", role, str(config)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables) as child:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(1)
            every_second()
