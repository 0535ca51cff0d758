"""Count a folder's objects by class and domain, name every unusable file, and draw samples.

pointdg inspect my_data --up scans:y
"""

import sys
from argparse import ArgumentParser, Namespace

from pointdg.report.inspection import inspect_root


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", help="the folder that holds <domain>/<class>/<files>")
    parser.add_argument("--picture", default="samples.png", help="where to draw the samples (default samples.png)")
    parser.add_argument("--up", metavar="AXIS|DOMAIN:AXIS,...", help="the axis that points up in the files (default z)")


def run(arguments: Namespace) -> None:
    up = arguments.up
    if up and ":" in up:
        pairs = (pair.rpartition(":") for pair in up.strip("{}").split(","))
        up = {domain.strip(): axis.strip() for domain, _, axis in pairs}
    if inspect_root(arguments.root, arguments.picture, up):
        sys.exit(1)
