"""Train on one domain and score every other. The same command resumes an interrupted run or sweep.

pointdg train method=sug backbone=dgcnn source=modelnet
pointdg train benchmark=folder data.root=my_data source=cad trainer.max_epochs=20
pointdg train -m method=sug,pdg seed=0,1,2
pointdg train -m experiment=sug_table2 --dry-run
"""

from argparse import ArgumentParser, Namespace

import yaml

from pointdg.errors import UserError
from pointdg.experiment.config import GROUPS, compose, options
from pointdg.sweeps.experiments import experiment_names
from pointdg.sweeps.overrides import for_launcher, key_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over an experiment, or over values a,b")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list a sweep's jobs as done or to do, and stop")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the resolved config, with every setting, and stop")
    parser.add_argument("-cd", "--config-dir", help="a folder with your own method/, experiment/, ... files")
    groups = {group: options(group) for group in GROUPS} | {"experiment": [*experiment_names(), "all"]}
    parser.epilog = "config groups:\n" + "\n".join(f"  {group}: {', '.join(names)}" for group, names in groups.items())


def run(arguments: Namespace) -> None:
    if arguments.multirun or "experiment" in map(key_of, arguments.overrides):
        if arguments.cfg:
            raise UserError("--cfg prints one run's config. To list a sweep's jobs, use --dry-run.")
        from pointdg.sweeps.sweep import sweep

        sweep(arguments.overrides, arguments.config_dir, arguments.dry_run)
        return
    if arguments.dry_run or any(map(for_launcher, arguments.overrides)):
        raise UserError("--dry-run and hydra's own settings are for sweeps. Add -m.")
    config = compose(arguments.overrides, arguments.config_dir)
    if arguments.cfg:
        print(yaml.safe_dump(config, sort_keys=False), end="")
        return
    from pointdg.experiment.plan import plan
    from pointdg.experiment.run import execute
    from pointdg.report.summary import print_run

    print_run(execute(plan(config)))
