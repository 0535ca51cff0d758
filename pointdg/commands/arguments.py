"""Arguments that several commands take."""

from argparse import ArgumentParser


def add_checkpoint(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a run's best.ckpt, or its folder")
    parser.add_argument("--votes", type=int, default=1, help="average over this many turns about the up axis")
    parser.add_argument("--trust", action="store_true", help="let the checkpoint import classes from outside pointdg")


def add_up(parser: ArgumentParser) -> None:
    parser.add_argument("--up", default="z", help="the axis that points up in the input (default z; --up=-y for -y)")
