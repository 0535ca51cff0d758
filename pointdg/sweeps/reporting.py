"""The report of a folder: every experiment's table that its runs fill, and a plain table of the rest."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from pointdg.errors import UserError
from pointdg.files import write_text
from pointdg.report.finished import find_runs
from pointdg.report.formats import latex, markdown, write_table_csv
from pointdg.report.plain import plain_table
from pointdg.report.table import Table
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.experiments import Experiment, experiment_names, load_experiment
from pointdg.sweeps.parameters import SUFFIX, parameter_table
from pointdg.sweeps.placement import Placer
from pointdg.sweeps.tabulate import tabulate


class Report:
    """With `only`, it has the tables of those experiments and no others."""

    def __init__(
        self,
        folder: Path,
        compose: Composer,
        only: Sequence[str] = (),
        trust_official: bool = False,
    ) -> None:
        self.folder = folder
        self.runs, problems = find_runs(folder)
        experiments: list[Experiment] = []
        for name in only or experiment_names(compose.config_dir):
            try:
                experiments.append(load_experiment(name, compose.config_dir))
            except UserError as error:
                if only:
                    raise
                problems.append(str(error))
        for problem in problems:
            print(f"Left out of the report: {problem}", file=sys.stderr)

        placements = Placer(self.runs, compose).place([e for e in experiments if e.trains], bool(only))
        self.tables: list[Table] = []
        for experiment in experiments:
            for placement in placements:
                self.tables += tabulate(placement, trust_official) if placement.experiment is experiment else []
            if not experiment.trains and (counts := folder / f"{experiment.name}{SUFFIX}").exists():
                self.tables.append(parameter_table(experiment, counts))
        if not only:
            self.tables += self._rest({run.id for run in self.runs}, self.tables)

    def _rest(self, ids: Collection[str], tables: Sequence[Table]) -> list[Table]:
        placed = {run.id for table in tables for run in table.runs}
        rest = [run for run in self.runs if run.id in ids and run.id not in placed]
        return [plain_table(rest, self.folder, "Other runs" if tables else "Runs")] if rest else []

    def tables_of(self, ids: set[str], experiments: Collection[str]) -> list[Table]:
        """The tables of one sweep, which show each of its runs."""
        named = [table for table in self.tables if table.name in experiments]
        tables = [table for table in named if not table.runs or ids & {run.id for run in table.runs}]
        return tables + self._rest(ids, tables)

    def write(self, out: Path | None = None) -> Path:
        from pointdg.report.page import page  # Matplotlib is slow to import.

        out = out or self.folder / "report"
        pictures = {str(path.relative_to(self.folder)): path for path in sorted(self.folder.rglob("figures/*.png"))}
        try:
            write_text(out / "report.md", markdown(self.tables))
            write_text(out / "report.tex", latex(self.tables))
            write_table_csv(out / "report.csv", self.tables)
            write_text(out / "report.html", page(self.tables, pictures))
        except OSError as error:
            raise UserError(f"Can't write to {out}: {error.strerror}. Choose another folder with --out.") from error
        return out
