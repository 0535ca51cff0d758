"""Train on one domain and score every other. The same command resumes an interrupted run.

pointdg train method=sug backbone=dgcnn source=modelnet
pointdg train benchmark=folder data.root=my_data source=cad trainer.max_epochs=20
"""

from argparse import ArgumentParser, Namespace

import yaml

from pointdg.experiment.config import GROUPS, compose, options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the resolved config, with every setting, and stop")
    parser.add_argument("-cd", "--config-dir", help="a folder with your own method/, backbone/, ... files")
    parser.epilog = "config groups:\n" + "\n".join(f"  {group}: {', '.join(options(group))}" for group in GROUPS)


def run(arguments: Namespace) -> None:
    config = compose(arguments.overrides, arguments.config_dir)
    if arguments.cfg:
        print(yaml.safe_dump(config, sort_keys=False), end="")
        return
    from pointdg.experiment.plan import plan
    from pointdg.experiment.run import execute
    from pointdg.report.summary import print_run

    print_run(execute(plan(config)))
