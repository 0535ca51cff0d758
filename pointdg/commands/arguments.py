"""Arguments that several commands take."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence

from pointdg.errors import UserError


def add_checkpoint(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", help="a run's best.ckpt, or its folder")
    parser.add_argument("--votes", type=int, default=1, help="average over this many turns about the up axis")
    add_trust(parser)


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument("--trust", action="store_true", help="let the checkpoint import classes from outside pointdg")


def add_preparation(parser: ArgumentParser) -> None:
    parser.add_argument("--up", help="the axis that points up, as in --up y or --up=-y (default: as in training)")
    add_units(parser)
    add_cleaning(parser)


def add_units(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--units", help="mm, cm, m, in, ft or um, if the model keeps the scale (default: as in training)"
    )


def add_cleaning(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-clean", dest="clean", action="store_false", default=None, help="keep holes, strays and background"
    )


def names(text: str) -> list[str]:
    return text.split(",")


def require_among(overrides: Sequence[str], groups: str, command: str) -> None:
    """`groups` is a pattern of the settings that the command reads."""
    for override in overrides:
        if not re.match(
            rf"[+~]*({groups}|source|experiment|seed|trainer\.(accelerator|devices)|trainer(?!\.))\b", override
        ):
            raise UserError(f"{override.partition('=')[0]} would do nothing: {command} does not read it.")
