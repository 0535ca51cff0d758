"""A sweep, start to finish: plan the jobs, run those that are not done, report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pointdg.errors import UserError
from pointdg.experiment.dashboard import log_tables, unlogged
from pointdg.experiment.plan import DEFAULT_OUTPUTS
from pointdg.files import write_text
from pointdg.report.finished import USED_BY
from pointdg.report.formats import print_tables
from pointdg.report.summary import print_table
from pointdg.sweeps.composer import Composer
from pointdg.sweeps.expansion import NoSuchRow, Request, plain_request, require_used, table_requests
from pointdg.sweeps.experiments import Experiment, experiment_names, load_experiment
from pointdg.sweeps.jobs import Job, plan_jobs
from pointdg.sweeps.launch import launcher_kind, run_by_launcher, run_in_turn
from pointdg.sweeps.loaded import Benchmarks
from pointdg.sweeps.overrides import Overrides, combinations, for_launcher, key_of, value_of
from pointdg.sweeps.parameters import count_parameters
from pointdg.sweeps.reporting import Report


def sweep(overrides: Sequence[str], config_dir: str | Path | None = None, dry_run: bool = False) -> list[Job]:
    """Do what `pointdg train -m` does. If any job failed, raise a UserError once the rest have run."""
    launching = [override for override in overrides if for_launcher(override)]
    in_turn = not launching or launcher_kind(launching, config_dir) == "BasicLauncher"
    folders = [value_of(override) for override in overrides if key_of(override) == "output_dir"]
    parent = Path((folders and folders[-1]) or DEFAULT_OUTPUTS).expanduser().absolute()
    points = combinations([text for text in overrides if not for_launcher(text) and key_of(text) != "output_dir"])

    compose, benchmarks = Composer(config_dir), Benchmarks()
    requests, counted = _requests(points, compose, benchmarks)
    jobs = plan_jobs(requests, parent, benchmarks, dry_run)
    if dry_run:
        rows = [(job.status, job.label, job.error or (job.folder.name if job.folder else "")) for job in jobs]
        print_table(["status", "job", "folder" if any(row[2] for row in rows) else ""], rows, text_columns=3)
    tally = ", ".join(f"{count} {status}" for status, count in Counter(job.status for job in jobs).items())
    print(f"{len(jobs)} jobs in {parent}: {tally or 'nothing to train'}", flush=True)
    if dry_run:
        return jobs

    try:
        parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Can't write to {parent}: {error.strerror}. Set another output_dir.") from error
    for experiment, given in counted:
        count_parameters(experiment, given, compose, parent)
    run_in_turn([job for job in jobs if job.status == "done" and unlogged(job.config)], benchmarks)
    waiting = [job for job in jobs if job.status in ("to do", "to resume")]
    if in_turn:
        run_in_turn(waiting, benchmarks)
    elif waiting:
        run_by_launcher(waiting, launching, parent, config_dir)
    _report(jobs, [experiment.name for experiment, _ in counted], parent, compose)
    if failed := [job for job in jobs if job.status != "done"]:
        reasons = "".join(f"\n  {job.label}: {job.error}" for job in failed)
        raise UserError(f"{len(failed)} of {len(jobs)} jobs failed. The same command tries them again.{reasons}")
    return jobs


def _requests(
    points: Sequence[Overrides], compose: Composer, benchmarks: Benchmarks
) -> tuple[list[Request], list[tuple[Experiment, Overrides]]]:
    """The runs to make, and the experiments that only count parameters."""
    if "experiment" not in points[0]:
        varied = [key for key in points[0] if len({point[key] for point in points}) > 1]
        return [plain_request(point, varied, compose) for point in points], []
    requests, counted, empty = [], [], []
    for point in points:
        given = {key: text for key, text in point.items() if key != "experiment"}
        name = value_of(point["experiment"])
        for each in experiment_names(compose.config_dir) if name == "all" else [name]:
            experiment = load_experiment(each, compose.config_dir)
            try:
                if experiment.trains:
                    requests += table_requests(experiment, given, compose, benchmarks)
                else:
                    counted.append((experiment, given))
            except NoSuchRow as error:
                empty.append(str(error))
    if not (requests or counted):
        raise UserError("\n".join(dict.fromkeys(empty)) or "These overrides leave no job to run.")
    require_used(points[0], requests)
    for reason in dict.fromkeys(empty):
        print(f"Left out: {reason}")
    return requests, counted


def _report(jobs: Sequence[Job], counted: Sequence[str], parent: Path, compose: Composer) -> None:
    """The files cover the whole folder; the terminal and wandb get this sweep's tables."""
    for job in jobs:
        for name in job.experiments - {""} if job.status == "done" else ():
            if not (mark := Path(job.config["output_dir"], USED_BY, name)).exists():
                write_text(mark, "")
    report = Report(parent, compose)
    if not report.tables:
        return
    tables = report.tables_of({job.id for job in jobs}, {*counted, *(name for job in jobs for name in job.experiments)})
    out = report.write()
    print_tables(tables)
    print(f"The report is in {out}")
    if jobs and tables:
        log_tables(jobs[0].config, tables, parent)
