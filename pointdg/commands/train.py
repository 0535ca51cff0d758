"""Train on one domain and score every other. The same command resumes an interrupted run or sweep.

pointdg train method=sug backbone=dgcnn source=modelnet
pointdg train benchmark=folder data.root=my_data source=cad trainer.max_epochs=20
pointdg train -m method=sug,pdg seed=0,1,2
pointdg train -m experiment=sug_table2 --dry-run
"""

from argparse import ArgumentParser, Namespace

import yaml
from hydra._internal.hydra import Hydra
from hydra.types import RunMode
from omegaconf import OmegaConf

from pointdg.config.compose import RUN_FOLDER, Composer, hydra_session
from pointdg.config.experiments import hydra_overrides, named_tables
from pointdg.config.overrides import GROUPS
from pointdg.errors import UserError

_INFO = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]


def add_sweep_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the jobs, estimate their hours, and stop")
    parser.add_argument("--no-estimate", action="store_true", help="with --dry-run, only list the jobs")
    parser.add_argument("--retrain", action="store_true", help="train again, and set the finished run aside")
    parser.add_argument("-cn", "--config-name", default="config", help="the primary config, in place of config")
    parser.add_argument("-cp", "--config-path", help="a folder that comes before pointdg's own conf/")


def composer(arguments: Namespace) -> Composer:
    return Composer(arguments.config_dir, arguments.config_name, arguments.config_path)


def estimates(arguments: Namespace) -> bool:
    if arguments.no_estimate and not arguments.dry_run:
        raise UserError("--no-estimate goes with --dry-run.")
    return not arguments.no_estimate


def add_arguments(parser: ArgumentParser) -> None:
    add_sweep_arguments(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over an experiment, or over values a,b")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and stop")
    parser.add_argument("--resolve", action="store_true", help="as Hydra's; the job's config is always resolved")
    parser.add_argument("-p", "--package", help="with --cfg, print only this part")
    parser.add_argument("-i", "--info", nargs="?", const="all", choices=_INFO, help="print Hydra's account, and stop")
    options = Composer().options
    groups = {group: options(group) for group in (*GROUPS, "experiment")}
    lines = (f"  {group}: {', '.join(name for name in names if name[0] != '_')}" for group, names in groups.items())
    parser.epilog = "config groups:\n" + "\n".join(lines) + ", all"


def run(arguments: Namespace) -> None:
    overrides, compose, estimate = arguments.overrides, composer(arguments), estimates(arguments)
    tables = named_tables(overrides, compose)
    if arguments.cfg or arguments.info:
        if tables:
            raise UserError("--cfg and --info show one run's config. To list a table's jobs, use --dry-run.")
        if arguments.retrain or arguments.dry_run:
            raise UserError("--cfg and --info only print. Remove --retrain and --dry-run.")
        _show(arguments, compose)
    elif arguments.package or arguments.resolve:
        raise UserError("--package and --resolve go with --cfg.")
    elif arguments.multirun or tables or compose.hydra(hydra_overrides(overrides, compose)).mode == RunMode.MULTIRUN:
        from pointdg.sweeps.sweep import sweep

        sweep(overrides, compose, arguments.dry_run, arguments.retrain, estimate)
    elif arguments.dry_run:
        raise UserError("--dry-run is for sweeps. Add -m.")
    else:
        from pointdg.report.summary import print_run
        from pointdg.training.api import planned
        from pointdg.training.run import execute

        print_run(execute(planned(compose, overrides, {}, arguments.retrain), arguments.retrain))


def _show(arguments: Namespace, compose: Composer) -> None:
    job = compose(arguments.overrides)
    if arguments.info:
        with hydra_session():
            overrides = compose.as_hydra_takes_them(arguments.overrides)
            Hydra("pointdg", compose.loader).show_info(arguments.info, compose.config_name, overrides)
        return
    hydra = {key: value for key, value in compose.tree(arguments.overrides)["hydra"].items() if "help" not in key}
    shown = {"job": job, "hydra": {"hydra": hydra}, "all": {"hydra": hydra, **job}}[arguments.cfg]
    part = OmegaConf.select(OmegaConf.create(dict(shown)), arguments.package or "", default=...)
    if part is ...:
        raise UserError(f"The config has no package {arguments.package}.")
    text = OmegaConf.to_yaml(part) if OmegaConf.is_config(part) else yaml.safe_dump(part).removesuffix("...\n")
    print(text.replace(RUN_FOLDER, "${output_dir}"), end="")
