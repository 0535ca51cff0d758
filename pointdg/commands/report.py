"""Build the tables of all finished runs below a folder: in the terminal, and as Markdown, LaTeX, CSV and HTML.

pointdg report outputs
pointdg report outputs --experiment sug_table2 --out paper/tables
"""

import functools
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.config.compose import Composer
from pointdg.errors import UserError, say
from pointdg.report.formats import print_tables
from pointdg.report.reporting import Report
from pointdg.sweeps.migration import old_records


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="outputs", metavar="DIR", help="default: outputs")
    parser.add_argument("-e", "--experiment", action="append", default=[], metavar="NAME", help="only this table")
    parser.add_argument("-o", "--out", metavar="FOLDER", help="where the files go (default: DIR/report)")
    parser.add_argument(
        "--baseline", default="", metavar="ROW", help="the row to compare with (default: source only, or the first)"
    )
    parser.add_argument(
        "--official", action="store_true", help="take data with no known class counts for the official release"
    )


def run(arguments: Namespace) -> None:
    folder = Path(arguments.folder).expanduser().absolute()
    if not folder.is_dir():
        raise UserError(f"There is no folder {arguments.folder}. Name the one that holds your runs.")
    names = [name for listed in arguments.experiment for name in listed.split(",")]
    older = functools.partial(old_records, compose=Composer(arguments.config_dir))
    report = Report(folder, names, arguments.official, older, arguments.baseline)
    for name in {*names} - {table.name for table in report.tables}:
        raise UserError(
            f"No sweep in {folder} has finished a run of {name}. -m experiment={name} reuses those that fit."
        )
    if not report.tables:
        raise UserError(f"{arguments.folder} holds no finished run.")
    out = report.write(Path(arguments.out).expanduser() if arguments.out else None)
    print_tables(report.tables)
    say(f"\nThe report is in {out}")
