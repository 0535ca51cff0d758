"""Child processes that end with their parent, so that a killed run leaves nothing writing to its folder."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO


def run_module(
    module: str,
    argument: Path,
    every_second: Callable[[], None],
    environment: Mapping[str, str] | None = None,
    log: IO[bytes] | None = None,
) -> int:
    """The exit status of `python -m module argument`, which must call `end_with_parent`."""
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **(environment or {})}
    command = [sys.executable, "-m", module, str(argument)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables) as child:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.wait(1)
            every_second()


def end_with_parent() -> None:
    """Standard input is a pipe that closes when the parent ends, however it ends. DDP's processes inherit it."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
