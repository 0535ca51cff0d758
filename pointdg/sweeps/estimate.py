"""How long the jobs that are left would take on this machine."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pointdg.data.archives import without_downloads
from pointdg.errors import UserError, say
from pointdg.runs import TRIALS, Results, read_metrics
from pointdg.sweeps.jobs import Job
from pointdg.sweeps.pace import Pace, cached_pace, kind_of, recorded_pace, timed_pace
from pointdg.sweeps.workplace import Workplace
from pointdg.training.devices import device_name, devices
from pointdg.training.plan import Run, plan, stored_runs


@dataclass
class Estimate:
    """`seconds` has those of each job that could be estimated, and `unknown` counts the others by reason."""

    seconds: list[float] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)

    def text(self) -> str:
        total = f"About {duration(sum(self.seconds))} on this machine for {_jobs(len(self.seconds))}, one at a time."
        missing = [f"No estimate for {_jobs(count)}: {reason}" for reason, count in self.unknown.items()]
        return "\n".join([*([total] if self.seconds else []), *missing]) or "No job is left to train."


def _jobs(count: int) -> str:
    return f"{count} job{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.1f} seconds"


def estimate_jobs(jobs: Sequence[Job], place: Workplace, retrain: bool = False) -> Estimate:
    finished, left = defaultdict(list), defaultdict(list)
    for stored in [*stored_runs(place.parent), *stored_runs(place.parent / TRIALS)]:
        if stored.results:
            finished[kind_of(stored.results["config"])].append(stored.results)
    for job in jobs:
        if not job.error and (state := "to do" if retrain else job.status) != "done":
            left[kind_of(job.config)].append((job, state))

    estimate = Estimate()
    for number, (kind, alike) in enumerate(left.items(), 1):
        first = alike[0][0]
        try:
            run = first.run or _planned(first, place)
            if not (pace := _pace_of_finished(run, finished[kind]) or cached_pace(run)):
                say(f"Timing kind {number} of {len(left)}, which --no-estimate would skip: {first.label}")
                pace = timed_pace(run)
            estimate.seconds += [_epochs_left(job, state) * pace.epoch + pace.scoring for job, state in alike]
        except UserError as error:
            estimate.unknown[str(error)] += len(alike)
    return estimate


def _planned(job: Job, place: Workplace) -> Run:
    with without_downloads():
        return plan(job.config, place.parent, place.benchmarks(job.config), known=())


def _pace_of_finished(run: Run, finished: Sequence[Results]) -> Pace | None:
    here = device_name(devices(run.config)[0]), run.fingerprint
    paces = [recorded_pace(run, each) for each in finished if (each["device"], each["data"]["fingerprint"]) == here]
    if not paces:
        return None
    return Pace(statistics.median(each.epoch for each in paces), statistics.median(each.scoring for each in paces))


def _epochs_left(job: Job, state: str) -> int:
    done = len(read_metrics(job.folder)) if job.folder and state == "to resume" else 0
    return 0 if state == "to score" else job.config["trainer"]["max_epochs"] - done
