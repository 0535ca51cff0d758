"""Runs jobs: in turn in this process, or through one of Hydra's launchers. A failure is recorded in its job."""

import os
import tempfile
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

import torch
import yaml
from filelock import FileLock
from hydra._internal.hydra import Hydra

from pointdg.config.compose import Composer, hydra_session
from pointdg.config.overrides import key_of, override_for
from pointdg.errors import UserError, say
from pointdg.files import write_text
from pointdg.specs import Spec
from pointdg.sweeps.jobs import Job
from pointdg.sweeps.task import ALIVE, Task
from pointdg.training.run import execute

_QUIET = ["hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null", "hydra.sweep.subdir=."]
_WEEK_MINUTES = 7 * 24 * 60


def run_in_turn(jobs: Sequence[Job]) -> None:
    for number, job in enumerate(jobs, 1):
        say(f"[{number}/{len(jobs)}] {job.label}")
        try:
            assert job.run
            execute(job.run)
        except UserError as error:
            job.error = str(error)
            say(f"Failed: {error}")
        except Exception as error:
            job.error = f"{type(error).__name__}: {error}"
            traceback.print_exc()


def run_by_launcher(jobs: Sequence[Job], overrides: Sequence[str], parent: Path, compose: Composer) -> None:
    """`overrides` are Hydra's own, and the overlay that may hold more."""
    launcher = compose.hydra(overrides).launcher
    kind = launcher._target_.rpartition(".")[2]
    (parent / ".launches").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=parent / ".launches"))
    for number, job in enumerate(jobs):
        write_text(folder / f"{number}.yaml", yaml.safe_dump(job.config, sort_keys=False))

    gpus = gpu_slots([job.config["trainer"] for job in jobs])
    local = kind in ("JoblibLauncher", "LocalLauncher")
    # Small steps leave a card idle between launches, so jobs beyond one a card share them.
    sharing = -(-max(1, launcher.get("n_jobs") or 1) // max(1, len(gpus)))
    slots = gpus * sharing or [{}] * max(2, os.cpu_count() or 1)
    task = Task(folder, [job.label for job in jobs], slots if local else [])
    # A setting of the launcher, the plugin's default, and ours in its place.
    name, theirs, ours = {
        "JoblibLauncher": ("n_jobs", -1, len(gpus) or -1),
        "LocalLauncher": ("timeout_min", 60, _WEEK_MINUTES),
        "SlurmLauncher": ("max_num_timeout", 0, 100),  # A job that runs out of time is queued again, and resumes.
    }.get(kind, ("", 0, 0))
    defaults = [f"hydra.launcher.{name}={ours}"] if launcher.get(name) == theirs else []
    fixed = [*_QUIET, override_for("hydra.sweep.dir", folder), "hydra.sweeper.params=null"]
    chosen = {key_of(text): text for text in [*defaults, *compose.as_hydra_takes_them(overrides), *fixed]}
    say(f"Handing {len(jobs)} jobs to {kind}. Their logs go to {folder}")
    lost = "It did not finish."
    with hydra_session(), FileLock(folder / ALIVE):
        try:
            engine = Hydra("pointdg", compose.loader)
            engine.multirun(compose.config_name, task, [*chosen.values(), f"+job=range({len(jobs)})"])
        except Exception as error:
            lost = f"The launcher stopped waiting for it. {type(error).__name__}: {error}"
    for number, job in enumerate(jobs):
        recorded = folder / f"{number}.error"
        if job.status != "done":
            job.error = recorded.read_text(encoding="utf-8") if recorded.exists() else lost


def gpu_slots(trainers: Sequence[Spec]) -> list[dict[str, str]]:
    """The visible GPUs, in sets as large as the largest job needs. Empty if the jobs use none."""
    wanted = [trainer["devices"] for trainer in trainers if trainer["accelerator"] in ("auto", "gpu", "cuda")]
    count = torch.cuda.device_count()
    if not (wanted and count):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else [str(number) for number in range(count)]
    size = max(min(devices, count) if isinstance(devices, int) and devices > 0 else count for devices in wanted)
    return [
        {"CUDA_VISIBLE_DEVICES": ",".join(names[start : start + size])} for start in range(0, count - size + 1, size)
    ]
