"""A sweep's jobs: one for each distinct run, with its folder and how far it has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pointdg.config.checks import check_method
from pointdg.config.schema import Config
from pointdg.config.settings import reading_settings, training_settings
from pointdg.errors import UserError
from pointdg.specs import digest
from pointdg.sweeps.expansion import Request
from pointdg.sweeps.loaded import Benchmarks
from pointdg.training.plan import Run, Stored, plan


@dataclass
class Job:
    """`status` is done, to score, to resume, to do or failed. `folder` is None where no data was loaded to name it."""

    label: str
    config: Config
    run: Run | None = None
    error: str | None = None

    @property
    def folder(self) -> Path | None:
        return self.run.folder if self.run else None

    @property
    def status(self) -> str:
        return "failed" if self.error else self.run.status if self.run else "to do"


def plan_jobs(
    requests: Sequence[Request],
    parent: Path,
    benchmarks: Benchmarks,
    dry_run: bool,
    retrain: bool,
    reusable: Sequence[Stored],
) -> list[Job]:
    """A job that can't be planned carries its error. A dry run with no `reusable` runs needs no data."""
    known, jobs = [*reusable], dict[str, Job]()
    needs_data = bool(known) or not dry_run
    for request in requests:
        config = request.config
        job, key = Job(request.label, config), digest(training_settings(config), reading_settings(config))
        try:
            check_method(config)
            if needs_data:
                job.run = run = plan(config, parent, benchmarks(config), known, retrain)
                job.config, key = run.config, run.identity["id"]
                known.append(Stored(run.folder, run.identity, None))
                if request.table and request.row:
                    request.table.fill(request.row, run.data.sources, config["target"], config["seed"], key)
        except UserError as error:
            job.error = str(error)
        jobs.setdefault(key, job)
    if len(errors := {job.error for job in jobs.values()}) == 1 and None not in errors:
        raise UserError(*errors)
    if len({job.folder or job.label for job in jobs.values()}) < len(jobs) and any(
        r.config["output_dir"] for r in requests
    ):
        raise UserError("hydra.sweep.subdir gives several jobs one folder. Put ${hydra.job.num} in it.")
    return [*jobs.values()]


def failures(jobs: Sequence[Job]) -> str:
    """Once they have been run: which did not finish and why, or nothing."""
    reasons = [f"\n  {job.label}: {job.error}" for job in jobs if job.status != "done"]
    count = f"{len(reasons)} of {len(jobs)} jobs failed. The same command tries them again."
    return "".join([count, *reasons]) if reasons else ""
