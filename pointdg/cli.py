"""The `pointdg` command. Each subcommand's module is imported only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

import pointdg
from pointdg.errors import UserError, printable

COMMANDS = {
    "train": "train on one domain and score the others; with -m, a sweep",
    "tune": "search a method's settings on source validation, then train the winner's seeds",
    "adapt": "adapt a trained model to your own scans, labelled or not",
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
    version = f"pointdg {pointdg.__version__}"
    parser.add_argument("--version", action="version", version=version)
    name = parser.parse_args(argv[:1] or ["--help"]).command
    command = importlib.import_module(f"pointdg.commands.{name}")
    parser = argparse.ArgumentParser(
        prog=f"pointdg {name}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    parser.add_argument(
        "-cd", "--config-dir", help="a folder with your own method/, benchmark/, experiment/, ... files"
    )
    parser.add_argument("--version", action="version", version=version)
    arguments = parser.parse_intermixed_args(argv[1:])
    try:
        if arguments.config_dir and not Path(arguments.config_dir).expanduser().is_dir():
            raise UserError(f"The config folder {arguments.config_dir} does not exist.")
        command.run(arguments)
    except (UserError, OSError) as error:
        if isinstance(error, OSError) and not error.errno:
            raise
        sys.exit("Error: " + printable(str(error), keep="\n"))
    except KeyboardInterrupt:
        sys.exit(130)
