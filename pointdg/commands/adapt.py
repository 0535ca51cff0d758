"""Adapt a trained model to your own scans: loose ones with no label, class folders with labelled ones, or both.

pointdg adapt model my_scans --output adapted --up y
"""

from argparse import ArgumentParser, Namespace

from pointdg.commands.arguments import add_trust, add_units, names
from pointdg.config.compose import Composer
from pointdg.config.overrides import override_for
from pointdg.errors import say
from pointdg.report.summary import print_run, print_table
from pointdg.runs import TO_LABEL
from pointdg.training.adapting import SUGGESTED, adapt_and_suggest, plan_adaptation
from pointdg.training.suggesting import HEADER


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a run's folder, or its best.ckpt; it is not changed")
    parser.add_argument("scans", help="the folder of scans")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, such as trainer.max_epochs=10")
    parser.add_argument("-o", "--output", help="the new run's folder (default: one in outputs/)")
    parser.add_argument("--up", help="the scans' up axis, as in --up y or --up=-y (default: as in training)")
    parser.add_argument("--columns", type=names, metavar="X,Y,Z", help="their names or numbers in tables of points")
    add_units(parser)
    parser.add_argument("--suggest", type=int, default=SUGGESTED, metavar="N", help="name N scans worth labelling (20)")
    parser.add_argument("--retrain", action="store_true", help="adapt again, and set the finished run aside")
    add_trust(parser)


def run(arguments: Namespace) -> None:
    flags = {"output_dir": arguments.output, "data.scans_up": arguments.up, "data.scans_columns": arguments.columns}
    flags["data.scans_units"] = arguments.units
    overrides = [*arguments.overrides, *(override_for(key, value) for key, value in flags.items() if value)]
    composer, retrain = Composer(arguments.config_dir), arguments.retrain
    planned = plan_adaptation(composer, arguments.model, arguments.scans, overrides, arguments.trust, retrain)
    results, suggested = adapt_and_suggest(planned, retrain, arguments.suggest)
    print_run(results)
    if suggested:
        say(f"\nThese scans are most worth labelling. Move each into its class's folder, and adapt again ({TO_LABEL}).")
        print_table(HEADER, ([name, label, f"{chance:.2f}"] for name, label, chance in suggested), text_columns=2)
