"""Runs jobs: in turn in this process, or through one of Hydra's launchers. A failure is recorded in its job."""

import os
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import torch
import yaml
from filelock import FileLock
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from pointdg.errors import UserError
from pointdg.experiment.config import CONF, override_for, search_path
from pointdg.experiment.plan import plan
from pointdg.experiment.run import execute
from pointdg.files import write_text
from pointdg.sweeps.jobs import Job
from pointdg.sweeps.loaded import Benchmarks
from pointdg.sweeps.overrides import key_of
from pointdg.sweeps.task import ALIVE, Task

_PLUGINS = "The joblib and submitit launchers need hydra-joblib-launcher and hydra-submitit-launcher installed."
_QUIET = ["hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null", "hydra.sweep.subdir=."]
_WEEK_MINUTES = 7 * 24 * 60


def run_in_turn(jobs: Sequence[Job], benchmarks: Benchmarks) -> None:
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.label}", flush=True)
        try:
            execute(plan(job.config, benchmark=benchmarks(job.config)))
        except UserError as error:
            job.error = str(error)
            print(f"Failed: {error}")
        except Exception as error:
            job.error = f"{type(error).__name__}: {error}"
            traceback.print_exc()


def launcher_kind(overrides: Sequence[str], config_dir: str | Path | None) -> str:
    """The name of the launcher's class. Wrong overrides are refused."""
    with _hydra():
        try:
            config = hydra.compose(None, [*search_path(config_dir), *overrides], return_hydra_config=True)
        except (HydraException, OmegaConfBaseException) as error:
            reason = str(error).split("Config search path")[0].strip()
            raise UserError(f"Can't set up the launcher: {reason}\n{_PLUGINS}") from error
    return config.hydra.launcher._target_.rpartition(".")[2]


def run_by_launcher(jobs: Sequence[Job], overrides: Sequence[str], parent: Path, config_dir: str | Path | None) -> None:
    kind = launcher_kind(overrides, config_dir)
    (parent / ".launches").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=parent / ".launches"))
    for number, job in enumerate(jobs):
        config = job.config | {"trainer": job.config["trainer"] | {"enable_progress_bar": False}}
        write_text(folder / f"{number}.yaml", yaml.safe_dump(config, sort_keys=False))

    gpus = gpu_slots([job.config["trainer"] for job in jobs])
    local = kind in ("JoblibLauncher", "LocalLauncher")
    task = Task(folder, [job.label for job in jobs], (gpus or [{}] * max(2, os.cpu_count() or 1)) if local else [])
    defaults = {
        "JoblibLauncher": [f"hydra.launcher.n_jobs={len(gpus)}"] if gpus else [],
        "LocalLauncher": [f"hydra.launcher.timeout_min={_WEEK_MINUTES}"],
        # A job that runs out of time is queued again, and resumes.
        "SlurmLauncher": ["hydra.launcher.max_num_timeout=100"],
    }.get(kind, [])
    defaults += [*_QUIET, override_for("hydra.sweep.dir", folder), "hydra.job.name=pointdg"]
    chosen = {key_of(override): override for override in [*defaults, *search_path(config_dir), *overrides]}
    print(f"Handing {len(jobs)} jobs to {kind}. Their logs go to {folder}", flush=True)
    lost = "It did not finish."
    with _hydra() as engine, FileLock(folder / ALIVE):
        try:
            engine.multirun(None, task, [*chosen.values(), f"+job=range({len(jobs)})"])
        except Exception as error:
            lost = f"The launcher stopped waiting for it. {type(error).__name__}: {error}"
    for number, job in enumerate(jobs):
        recorded = folder / f"{number}.error"
        if job.status != "done":
            job.error = recorded.read_text(encoding="utf-8") if recorded.exists() else lost


def gpu_slots(trainers: Sequence[dict[str, Any]]) -> list[dict[str, str]]:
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


@contextmanager
def _hydra() -> Iterator[Any]:
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        yield GlobalHydra.instance().hydra
