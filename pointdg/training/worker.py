"""A whole `job` of a sweep, or one device's `share` of a run: python -m pointdg.training.worker ROLE CONFIG_FILE"""

import os
import sys
import threading
from pathlib import Path

import yaml

from pointdg.errors import UserError, printable
from pointdg.training.fitting import fit
from pointdg.training.plan import plan
from pointdg.training.run import execute, train_and_score
from pointdg.training.subdomains import training_groups


def _end_with_parent() -> None:
    """Standard input is a pipe that closes when the parent ends, however it ends. DDP's processes inherit it."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        run = plan(yaml.safe_load(Path(sys.argv[2]).read_bytes()))
        if sys.argv[1] == "job":
            execute(run)
        elif os.environ.get("LOCAL_RANK", "0") == "0":
            train_and_score(run)
        else:
            fit(run, training_groups(run))
    except UserError as error:
        sys.exit(f"Error: {printable(str(error))}")
