"""One process of a run on several devices: python -m pointdg.experiment.worker RUN_FOLDER"""

import sys
from pathlib import Path

import yaml

from pointdg.errors import UserError
from pointdg.experiment.fitting import fit
from pointdg.experiment.plan import plan
from pointdg.experiment.processes import end_with_parent
from pointdg.experiment.subdomains import training_groups
from pointdg.runs import CONFIG

if __name__ == "__main__":
    end_with_parent()
    try:
        run = plan(yaml.safe_load(Path(sys.argv[1], CONFIG).read_bytes()))
        fit(run.config, run.data, training_groups(run.config, run.data), run.folder, run.tracked)
    except UserError as error:
        sys.exit(f"Error: {error}")
