"""Score a checkpoint on any data, matching classes by name.

pointdg evaluate best.ckpt benchmark=folder data.root=my_scans --robustness
"""

import json
from argparse import ArgumentParser, Namespace

from pointdg.commands.arguments import add_checkpoint
from pointdg.experiment.evaluation import evaluate
from pointdg.report.summary import print_accuracy, print_robustness


def add_arguments(parser: ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="benchmark= and data.* as for train")
    parser.add_argument("--domain", action="append", default=[], help="score only this domain; may be repeated")
    parser.add_argument("--robustness", action="store_true", help="also under occlusion, thinning, noise and tilt")
    parser.add_argument("--json", action="store_true", help="print everything, confusion matrices too, as JSON")


def run(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("robustness", "votes", "trust")}
    results = evaluate(arguments.checkpoint, arguments.overrides, arguments.domain, **options)
    if arguments.json:
        print(json.dumps(results, indent=1))
        return
    print_accuracy(results)
    if arguments.robustness:
        print_robustness(results)
