"""A sweep, start to finish: plan the jobs, run those that are not done, report."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

import pointdg
from pointdg.config.compose import Composer, output_folder
from pointdg.config.experiments import hydra_overrides, is_table, load_experiment, table_names
from pointdg.config.overrides import Overrides, combinations, for_hydra, key_of, value_of
from pointdg.errors import UserError, say
from pointdg.report.formats import print_tables
from pointdg.report.records import Record
from pointdg.report.reporting import Report
from pointdg.report.summary import print_table
from pointdg.specs import build
from pointdg.sweeps.expansion import (
    NoSuchRow,
    Request,
    new_record,
    plain_request,
    require_used,
    row_overrides,
    table_requests,
)
from pointdg.sweeps.jobs import Job, plan_jobs
from pointdg.sweeps.launch import run_by_launcher, run_in_turn
from pointdg.sweeps.loaded import Benchmarks
from pointdg.sweeps.migration import old_records
from pointdg.training.building import model_spec
from pointdg.training.dashboard import Dashboard
from pointdg.training.loggers import build_loggers
from pointdg.training.plan import DEFAULT_OUTPUTS, Stored
from pointdg.training.run import set_aside


def sweep(
    overrides: Sequence[str],
    config_dir: str | Path | Composer | None = None,
    dry_run: bool = False,
    retrain: bool = False,
) -> list[Job]:
    """Do what `pointdg train -m` does. If any job failed, raise a UserError once the rest have run.

    Args:
        overrides: As on the command line, with sweeps such as `seed=0,1`.
        config_dir: A folder with your own method/, experiment/, ... files.
        dry_run: List the jobs, and train nothing.
        retrain: Train the finished jobs again too.

    Example:
        jobs = sweep(["experiment=leaderboard", "benchmark=toy"])
    """
    compose, benchmarks = config_dir if isinstance(config_dir, Composer) else Composer(config_dir), Benchmarks()
    launching = hydra_overrides(overrides, compose)
    hydra, parent = compose.hydra(launching), _parent(overrides, launching, compose)
    swept = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()]
    own = [text for text in overrides if not for_hydra(text) and key_of(text) != "output_dir"]
    points = combinations([*swept, *own, *(t for t in overrides if key_of(t) == "hydra.searchpath")], compose.loader)
    requests, counted = _requests(points, compose, benchmarks)
    for number, request in enumerate(requests):
        request.config["output_dir"] = _subfolder(request, number, launching, parent, compose)

    jobs = plan_jobs(requests, parent, benchmarks, dry_run, retrain)
    for job in jobs if retrain and not dry_run else ():
        if job.folder and job.folder.exists():
            set_aside(job.folder)
    states = ["to do" if retrain and not job.error else job.status for job in jobs]
    if dry_run:
        rows = [
            (state, job.label, job.error or (job.folder.name if job.folder else ""))
            for state, job in zip(states, jobs, strict=True)
        ]
        print_table(["status", "job", "folder" if any(row[2] for row in rows) else ""], rows, text_columns=3)
    tally = ", ".join(f"{count} {state}" for state, count in Counter(states).items())
    say(f"{len(jobs)} jobs in {parent}: {tally or 'nothing to train'}")
    if dry_run:
        return jobs

    records = [*counted, *{id(each.table): each.table for each in requests if each.table}.values()]
    for record in records:
        record.save(parent)
    done, to_score, waiting = (
        [job for job, state in zip(jobs, states, strict=True) if state in wanted]
        for wanted in (["done"], ["to score"], ["to do", "to resume"])
    )
    if done:
        say("Those that are done are reused. --retrain would train them again.")
    run_in_turn([*filter(_has_news, done), *to_score])
    if hydra.launcher._target_.endswith(".BasicLauncher"):
        run_in_turn(waiting)
    elif waiting:
        run_by_launcher(waiting, launching, parent, compose)
    _report(jobs, records, parent, compose)
    if failed := [job for job in jobs if job.status != "done"]:
        reasons = "".join(f"\n  {job.label}: {job.error}" for job in failed)
        raise UserError(f"{len(failed)} of {len(jobs)} jobs failed. The same command tries them again.{reasons}")
    return jobs


def _parent(overrides: Sequence[str], launching: list[str], compose: Composer) -> Path:
    if "hydra.run.dir" in map(key_of, overrides):
        raise UserError("hydra.run.dir is for a single run. For a sweep, set hydra.sweep.dir.")
    tree = OmegaConf.create(compose.tree([*launching, *(text for text in overrides if key_of(text) == "output_dir")]))
    return Path(output_folder(tree, "sweep") or DEFAULT_OUTPUTS).expanduser().absolute()


def _subfolder(request: Request, number: int, launching: list[str], parent: Path, compose: Composer) -> str | None:
    if not compose.tree(launching)["hydra"]["sweep"]["subdir"]:
        return None
    overrides = {**request.overrides, **{key_of(text): text for text in launching}}
    tree = OmegaConf.create(compose.tree([*overrides.values()]))
    tree.hydra.job.num, tree.seed, tree.target = number, request.config["seed"], request.config["target"]
    return str(parent / str(tree.hydra.sweep.subdir))


def _requests(
    points: Sequence[Overrides], compose: Composer, benchmarks: Benchmarks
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
                    model = build(model_spec(compose(overrides.values())), num_classes=10)
                    record.counts[", ".join(row.labels)] = sum(weights.numel() for weights in model.parameters())
            except NoSuchRow as error:
                empty.append(str(error))
    if not (requests or counted):
        raise UserError("\n".join(dict.fromkeys(empty)) or "These overrides leave no job to run.")
    require_used(points[0], requests)
    for reason in dict.fromkeys(empty):
        say(f"Left out: {reason}")
    return requests, counted


def _has_news(job: Job) -> bool:
    """Whether a finished job meets another release, or a logger that may not have seen it."""
    stored = Stored.read(job.folder or Path())
    return job.config["choices"]["logger"] != "csv" or not stored or stored.identity["version"] != pointdg.__version__


def _report(jobs: Sequence[Job], records: Sequence[Record], parent: Path, compose: Composer) -> None:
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
                logger.log_table("table", grid.full_header(": "), grid.rows)
                session.finish()
