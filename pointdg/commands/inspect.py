"""Count a folder's objects by class and domain, name every unusable file, and draw samples.

pointdg inspect my_data --up scans:y
pointdg inspect parts recipe=parts
pointdg inspect my_data 'benchmark.ignore=[*_pose.txt]' 'data.columns={scans:[2,3,4]}'
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.commands.arguments import add_cleaning, names, require_among
from pointdg.config.compose import compose
from pointdg.config.data import open_benchmark
from pointdg.config.overrides import override_for
from pointdg.data.benchmarks.folder import Folder
from pointdg.errors import UserError
from pointdg.figures.inspection import inspect_folder

_READ = (
    r"benchmark|recipe|data\.(cache_dir|num_points|up|clean|columns|keep_scale|units|any_orientation|remove_background)"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", help="the folder that holds <domain>/<class>/<files>")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="recipe=, benchmark.* and data.* as for train"
    )
    parser.add_argument("--picture", default="samples.png", help="where to draw the samples (default samples.png)")
    parser.add_argument("--up", metavar="AXIS|DOMAIN:AXIS,...", help="the axis that points up in the files (default z)")
    parser.add_argument("--columns", type=names, metavar="X,Y,Z", help="their names or numbers in tables of points")
    add_cleaning(parser)


def run(arguments: Namespace) -> None:
    require_among(arguments.overrides, _READ, "inspect")
    up = arguments.up
    if up and ":" in up:
        pairs = (pair.rpartition(":") for pair in up.strip("{}").split(","))
        up = {domain.strip(): axis.strip() for domain, _, axis in pairs}
    config = compose(
        ["benchmark=folder", override_for("data.root", arguments.root), *arguments.overrides], arguments.config_dir
    )
    flags = {"up": up, "columns": arguments.columns, "clean": arguments.clean}
    config["data"].update({name: value for name, value in flags.items() if value is not None})  # type: ignore[typeddict-item]
    if config["data"]["units"] and not config["data"]["keep_scale"]:
        raise UserError("data.units would do nothing without data.keep_scale=true or recipe=parts.")
    config["data"]["num_points"] = max(config["data"]["num_points"], 1024 * bool(config["data"]["keep_scale"]))
    if not isinstance(benchmark := open_benchmark(config), Folder):
        raise UserError("inspect is for benchmark=folder. Draw other data with pointdg figure gallery.")
    if inspect_folder(benchmark, Path(arguments.picture), upright=not config["data"]["any_orientation"]):
        sys.exit(1)
