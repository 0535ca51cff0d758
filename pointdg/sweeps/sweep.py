"""A sweep, start to finish: plan the jobs, run those that are not done, report."""

import functools
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

from pointdg.config.compose import Composer
from pointdg.config.experiments import is_table, load_experiment, table_names
from pointdg.config.overrides import Overrides, combinations, key_of, value_of
from pointdg.errors import UserError, say
from pointdg.report.formats import print_tables
from pointdg.report.records import Record
from pointdg.report.reporting import Report
from pointdg.specs import build
from pointdg.sweeps.estimate import estimate_jobs
from pointdg.sweeps.expansion import (
    NoSuchRow,
    Request,
    new_record,
    plain_request,
    require_used,
    row_overrides,
    table_requests,
)
from pointdg.sweeps.jobs import Job, failures, plan_jobs
from pointdg.sweeps.loaded import Benchmarks
from pointdg.sweeps.migration import old_records
from pointdg.sweeps.workplace import Workplace
from pointdg.training.building import model_spec
from pointdg.training.dashboard import Dashboard
from pointdg.training.loggers import build_loggers
from pointdg.training.plan import stored_runs


def sweep(
    overrides: Sequence[str],
    config_dir: str | Path | Composer | None = None,
    dry_run: bool = False,
    retrain: bool = False,
    estimate: bool = False,
) -> list[Job]:
    """Do what `pointdg train -m` does. If any job failed, raise a UserError once the rest have run.

    Args:
        overrides: As on the command line, with sweeps such as `seed=0,1`.
        config_dir: A folder with your own method/, experiment/, ... files.
        dry_run: List the jobs, and train nothing.
        retrain: Train the finished jobs again too.
        estimate: After a dry run's list, say how long the jobs would take.

    Example:
        jobs = sweep(["experiment=leaderboard", "benchmark=toy"])
    """
    place = Workplace(overrides, config_dir)
    compose, parent = place.compose, place.parent
    requests, counted = _requests(combinations(place.settings, compose.loader), compose, place.benchmarks, dry_run)
    for number, request in enumerate(requests):
        request.config["output_dir"] = _subfolder(request, number, place.launching, parent, compose)

    jobs = plan_jobs(requests, parent, place.benchmarks, dry_run, retrain, stored_runs(parent))
    if retrain and not dry_run:
        place.set_aside(jobs)
    place.announce(jobs, dry_run, retrain)
    if dry_run:
        if estimate:
            say(estimate_jobs(jobs, place, retrain).text())
        return jobs

    records = [*counted, *{id(each.table): each.table for each in requests if each.table}.values()]
    for record in records:
        record.save(parent)
    place.run(jobs)
    report_jobs(jobs, records, parent, compose)
    if failed := failures(jobs):
        raise UserError(failed)
    return jobs


def _subfolder(request: Request, number: int, launching: list[str], parent: Path, compose: Composer) -> str | None:
    if not compose.tree(launching)["hydra"]["sweep"]["subdir"]:
        return None
    overrides = {**request.overrides, **{key_of(text): text for text in launching}}
    tree = OmegaConf.create(compose.tree([*overrides.values()]))
    tree.hydra.job.num, tree.seed, tree.target = number, request.config["seed"], request.config["target"]
    return str(parent / str(tree.hydra.sweep.subdir))


def _requests(
    points: Sequence[Overrides], compose: Composer, benchmarks: Benchmarks, dry_run: bool
) -> tuple[list[Request], list[Record]]:
    """The runs to make, and the tables that only count parameters."""
    varied = [key for key in points[0] if len({point[key] for point in points}) > 1]
    requests, counted, empty = [], [], []
    for point in points:
        name = value_of(point.get("experiment", "experiment=null"))
        given = {key: text for key, text in point.items() if key != "experiment"}
        if name != "all" and not (name and is_table(name, compose)):
            requests.append(plain_request(point, varied, compose))
            continue
        for experiment in (
            load_experiment(each, compose) for each in (table_names(compose) if name == "all" else [name])
        ):
            try:
                if experiment.trains:
                    requests += table_requests(experiment, given, compose, benchmarks)
                    continue
                shaping = {key: text for key, text in given.items() if key.startswith(("backbone.", "head.", "model."))}
                counted.append(record := new_record(experiment, shaping, compose))
                for row, overrides, _ in row_overrides(experiment, shaping, compose):
                    spec = model_spec(compose(overrides.values()))
                    if not dry_run:
                        weights = build(spec, num_classes=10).parameters()
                        record.counts[", ".join(row.labels)] = sum(each.numel() for each in weights)
            except NoSuchRow as error:
                empty.append(str(error))
    if not (requests or counted):
        raise UserError("\n".join(dict.fromkeys(empty)) or "These overrides leave no job to run.")
    require_used(points[0], requests)
    for reason in dict.fromkeys(empty):
        say(f"Left out: {reason}")
    return requests, counted


def report_jobs(jobs: Sequence[Job], records: Sequence[Record], parent: Path, compose: Composer) -> None:
    """The files cover the whole folder; the terminal and wandb get this sweep's tables."""
    report = Report(parent, more=functools.partial(old_records, compose=compose))
    ids = {job.run.identity["id"] for job in jobs if job.run}
    if tables := report.tables_of(ids, {record.experiment.name for record in records}):
        out = report.write()
        print_tables(tables)
        say(f"The report is in {out}")
    for table in tables if jobs and jobs[0].config["choices"]["logger"] == "wandb" else ():
        for logger in build_loggers(jobs[0].config, parent):
            if isinstance(logger, Dashboard):
                grid, group = table.grid(repeat_labels=True), None if table.name == "runs" else table.name
                session = logger.start(name=table.title, job_type="report", notes="\n".join(table.notes), group=group)
                logger.log_table("table", grid.full_header(": "), [[*map(str, row)] for row in grid.rows])
                session.finish()
