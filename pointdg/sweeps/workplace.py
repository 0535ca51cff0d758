"""Where a command's jobs go and what runs them. Sweeps and searches share it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

import pointdg
from pointdg.config.compose import Composer, output_folder
from pointdg.config.experiments import hydra_overrides
from pointdg.config.overrides import for_hydra, key_of
from pointdg.errors import UserError, say
from pointdg.report.summary import print_table
from pointdg.sweeps.jobs import Job
from pointdg.sweeps.launch import run_by_launcher, run_in_turn
from pointdg.sweeps.loaded import Benchmarks
from pointdg.training.plan import DEFAULT_OUTPUTS, Stored
from pointdg.training.preflight import require_buildable
from pointdg.training.run import set_aside


class Workplace:
    """`launching` has the overrides that decide Hydra's own settings, and `settings` those that decide the jobs'."""

    def __init__(self, overrides: Sequence[str], config_dir: str | Path | Composer | None) -> None:
        self.compose = config_dir if isinstance(config_dir, Composer) else Composer(config_dir)
        self.benchmarks = Benchmarks()
        self.launching = hydra_overrides(overrides, self.compose)
        self.hydra = self.compose.hydra(self.launching)
        if "hydra.run.dir" in map(key_of, overrides):
            raise UserError("hydra.run.dir is for a single run. For a sweep, set hydra.sweep.dir.")
        folders = [text for text in overrides if key_of(text) == "output_dir"]
        tree = OmegaConf.create(self.compose.tree([*self.launching, *folders]))
        self.parent = Path(output_folder(tree, "sweep") or DEFAULT_OUTPUTS).expanduser().absolute()
        self.settings = [
            *(f"{key}={value}" for key, value in (self.hydra.sweeper.params or {}).items()),
            *(text for text in overrides if not for_hydra(text) and text not in folders),
            *(text for text in overrides if key_of(text) == "hydra.searchpath"),
        ]

    @property
    def runs_here(self) -> bool:
        return self.hydra.launcher._target_.endswith(".BasicLauncher")

    def set_aside(self, jobs: Sequence[Job]) -> None:
        """All at the start, so that a stopped sweep can be carried on, but only once every job has been built."""
        planned = [(job, job.run) for job in jobs if job.run and not job.error]
        for job, run in planned:
            try:
                require_buildable(run.config, len(run.data.classes), self.runs_here)
            except UserError as error:
                raise UserError(f"{job.label}: {error}\nNo run was set aside.") from error
        for job, run in planned:
            try:
                if run.folder.exists():
                    set_aside(run.folder)
            except UserError as error:
                job.error = str(error)

    def announce(self, jobs: Sequence[Job], each: bool, retrain: bool) -> None:
        """Says how many jobs have got how far, and lists `each` on request."""
        states = ["to do" if retrain and not job.error else job.status for job in jobs]
        if each:
            rows = [
                (state, job.label, job.error or (job.folder.name if job.folder else ""))
                for state, job in zip(states, jobs, strict=True)
            ]
            print_table(["status", "job", "folder" if any(row[2] for row in rows) else ""], rows, text_columns=3)
        tally = ", ".join(f"{count} {state}" for state, count in Counter(states).items())
        say(f"{len(jobs)} jobs in {self.parent}: {tally or 'nothing to train'}")

    def run(self, jobs: Sequence[Job]) -> None:
        states = [job.status for job in jobs]
        done, to_score, waiting = (
            [job for job, state in zip(jobs, states, strict=True) if state in wanted]
            for wanted in (["done"], ["to score"], ["to do", "to resume"])
        )
        if done:
            say("Those that are done are reused. --retrain would train them again.")
        run_in_turn([*filter(_has_news, done), *to_score])
        if self.runs_here:
            run_in_turn(waiting)
        elif waiting:
            run_by_launcher(waiting, self.launching, self.parent, self.compose)


def _has_news(job: Job) -> bool:
    """Whether a finished job meets another release, or a logger that may not have seen it."""
    stored, logger = Stored.read(job.folder or Path()), job.config["choices"]["logger"]
    logs = logger not in ("csv", "none") or (logger == "none" and job.config["trainer"].get("logger"))
    return bool(logs) or not stored or stored.identity["version"] != pointdg.__version__
