"""The `pointdg` command. Each subcommand's module is imported only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from pointdg.errors import UserError

COMMANDS = {
    "train": "train on one domain and score the others; with -m, a sweep",
    "report": "build the tables of finished runs",
    "figure": "draw a figure from a checkpoint or a data set",
    "inspect": "check and picture a folder of your own data",
    "evaluate": "score a checkpoint on other data, also under corruptions",
    "predict": "classify files",
    "export": "write a checkpoint as ONNX",
}


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="pointdg",
        epilog="commands:\n" + "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="see pointdg COMMAND --help")
    name = parser.parse_args(argv[:1] or ["--help"]).command
    command = importlib.import_module(f"pointdg.commands.{name}")
    parser = argparse.ArgumentParser(
        prog=f"pointdg {name}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    try:
        command.run(parser.parse_intermixed_args(argv[1:]))
    except UserError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
