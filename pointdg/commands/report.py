"""Build the tables of all finished runs below a folder: in the terminal, and as Markdown, LaTeX, CSV and HTML.

pointdg report outputs
pointdg report outputs --experiment sug_table2 --out paper/tables
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pointdg.errors import UserError
from pointdg.experiment.config import search_path
from pointdg.report.formats import print_tables
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.reporting import Report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default="outputs", metavar="DIR", help="default: outputs")
    parser.add_argument("-e", "--experiment", action="append", default=[], metavar="NAME", help="only this table")
    parser.add_argument("-o", "--out", metavar="FOLDER", help="where the files go (default: DIR/report)")
    parser.add_argument("-cd", "--config-dir", help="a folder with your own experiment/, method/, ... files")
    parser.add_argument(
        "--official", action="store_true", help="take data with no known class counts for the official release"
    )


def run(arguments: Namespace) -> None:
    folder = Path(arguments.folder).expanduser().absolute()
    if not folder.is_dir():
        raise UserError(f"There is no folder {arguments.folder}. Name the one that holds your runs.")
    search_path(arguments.config_dir)
    names = [name for listed in arguments.experiment for name in listed.split(",")]
    report = Report(folder, Composer(arguments.config_dir), names, arguments.official)
    if not report.tables:
        raise UserError(f"{arguments.folder} holds no finished run{f' of {names[0]}' if names else ''}.")
    out = report.write(Path(arguments.out).expanduser() if arguments.out else None)
    print_tables(report.tables)
    print(f"\nThe report is in {out}")
