"""One job in a process of its own: python -m pointdg.sweeps.child CONFIG_FILE"""

import sys
from pathlib import Path

import yaml

from pointdg.errors import UserError
from pointdg.experiment.plan import plan
from pointdg.experiment.processes import end_with_parent
from pointdg.experiment.run import execute

if __name__ == "__main__":
    end_with_parent()
    try:
        execute(plan(yaml.safe_load(Path(sys.argv[1]).read_bytes())))
    except UserError as error:
        sys.exit(f"Error: {error}")
