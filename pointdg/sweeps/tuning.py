"""A search, start to finish: train the trials, choose on source validation, sweep the winner's seeds."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pointdg.config.checks import idle_reason
from pointdg.config.compose import Composer
from pointdg.config.experiments import named_tables
from pointdg.config.overrides import Overrides, alternatives, key_of
from pointdg.errors import UserError, require_choice, say
from pointdg.report.summary import print_table
from pointdg.runs import TRIALS, write_json
from pointdg.specs import digest
from pointdg.sweeps.estimate import duration, estimate_jobs
from pointdg.sweeps.expansion import Request, plain_request, require_used
from pointdg.sweeps.jobs import Job, failures, plan_jobs
from pointdg.sweeps.space import Space
from pointdg.sweeps.sweep import report_jobs
from pointdg.sweeps.validating import (
    CRITERIA,
    clean_validation,
    require_one_validation_set,
    require_searchable,
    scanned_validation,
)
from pointdg.sweeps.workplace import Workplace
from pointdg.training.plan import stored_runs

_SEEDS = "seed=0,1,2"


@dataclass(frozen=True)
class Search:
    """`accuracies` has the validation accuracy of each finished trial, by label. `seeds` are the winner's jobs."""

    trials: list[Job]
    accuracies: dict[str, float]
    winner: Job | None
    seeds: list[Job]


def tune(
    overrides: Sequence[str],
    config_dir: str | Path | Composer | None = None,
    on: str = "clean",
    trials: int | None = None,
    dry_run: bool = False,
    retrain: bool = False,
    estimate: bool = False,
) -> Search:
    """Do what `pointdg tune` does. If any trial failed, raise a UserError once the best of the rest has its seeds.

    Args:
        overrides: As on the command line. `seed=` names the winner's seeds, and the trials take the first.
        config_dir: A folder with your own method/, experiment/, ... files.
        on: Choose on the validation objects as they are, "clean", or as simulated "scans".
        trials: How many to draw at random. By default, every combination is tried.
        dry_run: List the trials, and train nothing.
        retrain: Train the finished trials and seeds again too.
        estimate: After a dry run's list, say how long the search would take.

    Example:
        search = tune(["benchmark=toy", "method=sug", "method.alignment_weight=0.1,0.5,2"], on="scans")
    """
    require_choice("criterion", on, CRITERIA)
    place = Workplace(overrides, config_dir)
    seeds = _seeds(place)
    requests, searched = _trials(place, seeds, trials)
    require_one_validation_set([request.config for request in requests], on)
    known = [*stored_runs(place.parent), *stored_runs(place.parent / TRIALS)]
    jobs = plan_jobs(requests, place.parent / TRIALS, place.benchmarks, dry_run, retrain, known)
    if retrain and not dry_run:
        place.set_aside(jobs)
    place.announce(jobs, dry_run, retrain)
    if dry_run:
        if estimate:
            _say_estimate(jobs, place, len(seeds) - 1, retrain)
        return Search(jobs, {}, None, [])

    place.run(jobs)
    accuracies = _validated(jobs, on)
    winner = max((job for job in jobs if job.label in accuracies), key=lambda job: accuracies[job.label])
    taken = next(request.overrides for request in requests if request.label == winner.label)
    taken = {key: text for key, text in taken.items() if key != "seed" and not idle_reason(winner.config, key)}
    _show(jobs, accuracies, winner, on)
    _record(place, searched, seeds[0], on, {job.label: accuracies.get(job.label) for job in jobs}, taken)

    _release(winner, place.parent)
    final = _train_seeds(place, taken, seeds, retrain)
    if failed := failures([*jobs, *final]):
        raise UserError(f"The winner is the best of the trials that finished. {failed}")
    return Search(jobs, accuracies, winner, final)


def _seeds(place: Workplace) -> list[int]:
    given = [_SEEDS, *(text for text in place.settings if key_of(text) == "seed")][-1]
    if not (seeds := [place.compose([text])["seed"] for text in alternatives(given, None)]):
        raise UserError(f"{given} has no values. Name the winner's seeds, as in {_SEEDS}.")
    return [*dict.fromkeys(seeds)]


def _trials(place: Workplace, seeds: Sequence[int], count: int | None) -> tuple[list[Request], Overrides]:
    """The runs to try, and the overrides that span them."""
    if count is not None and count < 1:
        raise UserError(f"--trials must be at least 1, not {count}.")
    if tables := named_tables(place.settings, place.compose):
        raise UserError(f"experiment={tables[0]} is a table, and a search is of one row. Give that row's settings.")
    if place.compose.tree(place.launching)["hydra"]["sweep"]["subdir"]:
        raise UserError("A search names its runs' folders for their settings. Remove hydra.sweep.subdir.")
    space = Space([*place.settings, f"seed={seeds[0]}"], place.compose.loader)
    if not space.searched:
        raise UserError("There is nothing to search. Give a setting several values, as in optimizer.lr=0.001,0.003.")
    require_searchable(space.searched)
    points = space.grid() if count is None else space.random(count, seeds[0])
    requests = [plain_request(point, [*space.searched], place.compose) for point in points]
    require_used(points[0], requests)
    for config in (request.config for request in requests):  # A logger would show the targets' scores.
        config["logger"], config["choices"]["logger"] = {}, "none"
        config["trainer"].pop("logger", None)
    return requests, {key: space.given[key] for key in space.searched}


def _train_seeds(place: Workplace, winner: Overrides, seeds: Sequence[int], retrain: bool) -> list[Job]:
    say(f"Training its seeds: {shlex.join(winner.values())} seed={','.join(map(str, seeds))}")
    requests = [plain_request(winner | {"seed": f"seed={seed}"}, ["seed"], place.compose) for seed in seeds]
    jobs = plan_jobs(requests, place.parent, place.benchmarks, False, retrain, stored_runs(place.parent))
    if retrain:
        place.set_aside(jobs[1:])  # The first has just been trained, as a trial.
    place.announce(jobs, each=False, retrain=False)
    place.run(jobs)
    report_jobs(jobs, [], place.parent, place.compose)
    return jobs


def _say_estimate(jobs: Sequence[Job], place: Workplace, more_seeds: int, retrain: bool) -> None:
    say(estimate_jobs(jobs, place, retrain).text())
    if more_seeds and (whole := estimate_jobs(jobs, place, retrain=True).seconds):
        say(f"Training the winner's other seeds takes up to {duration(more_seeds * max(whole))}.")


def _validated(jobs: Sequence[Job], on: str) -> dict[str, float]:
    finished = [(job, job.run) for job in jobs if job.run and job.status == "done"]
    if not finished:
        raise UserError(failures(jobs))
    first = finished[0][1]
    most = first.config["calibration"]["max_scans"]
    validation = scanned_validation(first, most) if on == "scans" else clean_validation(first)
    return {job.label: validation.accuracy(run) for job, run in finished}


def _show(jobs: Sequence[Job], accuracies: dict[str, float], winner: Job, on: str) -> None:
    ranked = sorted(jobs, key=lambda job: -accuracies.get(job.label, -1))
    rows = [(job.label, f"{accuracies[job.label]:.1f}" if job.label in accuracies else "failed") for job in ranked]
    say(f"\nAccuracy in % on {CRITERIA[on]}, with seed {winner.config['seed']}:")
    print_table(["trial", "validation"], rows)
    ties = [*accuracies.values()].count(accuracies[winner.label])
    say(f"The winner is {winner.label}" + (f", the first of {ties} that tie." if ties > 1 else "."))


def _record(
    place: Workplace, searched: Overrides, seed: int, on: str, accuracies: dict[str, float | None], winner: Overrides
) -> None:
    fixed = sorted(text for key, text in winner.items() if key not in searched)
    path = place.parent / "searches" / f"{digest(fixed, sorted(searched.values()), seed, on)[:8]}.json"
    content = {"searched": [*searched.values()], "seed": seed, "on": on, "trials": accuracies}
    write_json(path, content | {"winner": [*winner.values()]})
    say(f"The search is recorded in {path}")


def _release(winner: Job, parent: Path) -> None:
    """Moves its run out from among the trials, to be the first of its seeds."""
    if winner.run and winner.run.folder.parent == parent / TRIALS:
        folder = parent / winner.run.folder.name
        if not folder.exists():
            winner.run.folder.rename(folder)
            winner.config["output_dir"] = str(folder)
