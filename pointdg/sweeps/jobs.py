"""A sweep's jobs: one for each distinct run, with its folder and how far it has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pointdg.errors import UserError
from pointdg.experiment.checks import check_method
from pointdg.experiment.config import Config
from pointdg.experiment.plan import plan
from pointdg.report.finished import find_runs, protocol
from pointdg.runs import CONFIG, LAST, RESULTS
from pointdg.specs import digest
from pointdg.sweeps.expansion import Request
from pointdg.sweeps.loaded import Benchmarks


@dataclass
class Job:
    """`experiments` are all that asked for it. `folder` is None where no data was loaded to name it."""

    label: str
    config: Config
    experiments: set[str]
    id: str = ""
    folder: Path | None = None
    error: str | None = None

    @property
    def status(self) -> str:
        if self.folder and (self.folder / RESULTS).exists():
            return "done"
        if self.error:
            return "failed"
        return "to resume" if self.folder and (self.folder / LAST).exists() else "to do"


def plan_jobs(requests: Sequence[Request], parent: Path, benchmarks: Benchmarks, dry_run: bool = False) -> list[Job]:
    """A job that can't be planned carries its error. A dry run in a folder with no runs needs no data."""
    folders = _folders(parent)
    jobs: dict[str, Job] = {}
    for request in requests:
        config = request.config
        job = Job(request.label, config, set())
        job.id = digest(protocol(config), config["seed"], config["target"], config["data"]["sources"])
        try:
            check_method(config)
            if folders or not dry_run:
                run = plan(config, parent, benchmarks(config))
                job.id, job.folder = run.id, folders.get(run.id, run.folder)
                job.config = run.config | {"output_dir": str(job.folder)}
        except UserError as error:
            job.error = str(error)
        jobs.setdefault(job.id, job).experiments.add(config["choices"].get("experiment", ""))
    errors = {job.error for job in jobs.values()}
    if len(errors) == 1 and None not in errors:
        raise UserError(*errors)
    return [*jobs.values()]


def _folders(parent: Path) -> dict[str, Path]:
    """Runs by id, under whatever name: those started directly in `parent`, and those finished anywhere below."""
    folders = {}
    for path in sorted(parent.glob(f"*/{CONFIG}")):
        with path.open("rb") as file:
            header = file.readline(100).decode(errors="replace").split()
        if header[:-1] == ["#", "pointdg", "run"]:
            folders[header[-1]] = path.parent
    return folders | {run.id: run.folder for run in find_runs(parent)[0]}
