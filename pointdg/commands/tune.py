"""Search a method's settings, choose on source validation alone, then train the winner's seeds.

pointdg tune method=sug method.alignment_weight=0.1,0.5,2 optimizer.lr=0.001,0.003
pointdg tune method=sug 'method.alignment_weight=tag(log,interval(0.05,5))' --trials 20 --on scans

The same command resumes an interrupted search. seed=0,1,2 names the winner's seeds, and the trials take the first.
"""

from argparse import ArgumentParser, Namespace

from pointdg.commands.train import add_sweep_arguments, composer, estimates


def add_arguments(parser: ArgumentParser) -> None:
    add_sweep_arguments(parser)
    parser.add_argument("--trials", type=int, metavar="N", help="draw this many at random (default: the whole grid)")
    parser.add_argument(
        "--on",
        choices=["clean", "scans"],
        default="clean",
        help="choose on the source's validation objects as they are (the default), or as simulated scans",
    )


def run(arguments: Namespace) -> None:
    from pointdg.sweeps.tuning import tune

    flags = arguments.dry_run, arguments.retrain, estimates(arguments)
    tune(arguments.overrides, composer(arguments), arguments.on, arguments.trials, *flags)
