"""The report of a folder: every table that a sweep recorded there, and a plain table of the other runs."""

import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from pointdg.config.experiments import in_order
from pointdg.errors import UserError, printable, require_choice
from pointdg.files import write_text
from pointdg.report.finished import FinishedRun, find_runs
from pointdg.report.formats import latex, markdown, write_table_csv
from pointdg.report.plain import plain_table
from pointdg.report.records import TABLES, Record, placements, read_record
from pointdg.report.table import Table
from pointdg.report.tabulate import parameter_table, tabulate
from pointdg.runs import folders_with


class Report:
    """With `only`, it has the tables of those experiments and no others. `more` gives records that are not on disk.

    `baseline` names the row to compare with, in the tables that have it.
    """

    def __init__(
        self,
        folder: Path,
        only: Collection[str] = (),
        trust_official: bool = False,
        more: Callable[[Path, Sequence[FinishedRun]], list[Record]] = lambda folder, runs: [],
        baseline: str = "",
    ) -> None:
        self.folder, self.baseline = folder, baseline
        self.runs, problems = find_runs(folder)
        records = []
        for path in (
            path for place in folders_with(folder, TABLES) for path in sorted((place / TABLES).glob("*.json"))
        ):
            try:
                records.append(read_record(path))
            except UserError as error:
                problems.append(str(error))
        for problem in problems:
            print(f"Left out of the report: {printable(problem)}", file=sys.stderr)

        found: list[Table] = []
        for record in [*records, *more(folder, self.runs)]:
            if not only or record.experiment.name in only:
                found += [parameter_table(record)] if record.counts else []
                for placement in placements(record, self.runs):
                    found += tabulate(placement, trust_official, baseline)
        self.tables: list[Table] = []
        for table in sorted(found, key=lambda table: (in_order(table.name), -len(table.runs))):
            # Two commands may ask for the same runs in other words.
            alike = (other for other in self.tables if (other.name, other.title) == (table.name, table.title))
            if not any({*table.runs} <= {*other.runs} if table.runs else table == other for other in alike):
                self.tables.append(table)
        self.tables += [] if only else self._rest(self.runs, self.tables)
        if baseline and (names := dict.fromkeys(name for table in self.tables for name in table.row_names)):
            require_choice("baseline", baseline, names)

    def _rest(self, runs: Sequence[FinishedRun], tables: Sequence[Table]) -> list[Table]:
        placed = {run for table in tables for run in table.runs}
        rest = [run for run in runs if run not in placed]
        return [plain_table(rest, self.folder, "Other runs" if tables else "Runs", self.baseline)] if rest else []

    def tables_of(self, ids: Collection[str], experiments: Collection[str]) -> list[Table]:
        """The tables of one sweep, which show each of its runs."""
        runs = [run for run in self.runs if run.results["id"] in ids]
        tables = [
            each for each in self.tables if each.name in experiments and (not each.runs or {*runs} & {*each.runs})
        ]
        return tables + self._rest(runs, tables)

    def write(self, out: Path | None = None) -> Path:
        from pointdg.report.page import page  # Matplotlib is slow to import.

        out = out or self.folder / "report"
        pictures = {str(path.relative_to(self.folder)): path for path in sorted(self.folder.rglob("figures/*.png"))}
        write_text(out / "report.md", markdown(self.tables))
        write_text(out / "report.tex", latex(self.tables))
        write_table_csv(out / "report.csv", self.tables)
        write_text(out / "report.html", page(self.tables, pictures))
        return out
