"""Hydra's real launchers, with two jobs on this machine."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock

from pointdg.errors import UserError
from pointdg.sweeps import task
from pointdg.sweeps.launch import gpu_slots
from pointdg.sweeps.sweep import sweep

# Stand-ins for Slurm's commands, which run an array's tasks here.
SLURM = {
    "sbatch": """#!/bin/bash
last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
cp "$1" "$(dirname "$0")/submitted"
for task in $(seq 0 "$last"); do
  (SLURM_JOB_ID=$((7 + task)) SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task SLURM_NTASKS=1 SLURM_JOB_NUM_NODES=1 \\
    SLURM_NODEID=0 SLURM_PROCID=0 SLURM_LOCALID=0 bash "$1"
  echo "7_$task|COMPLETED" >>"$(dirname "$0")/ended") >/dev/null 2>&1 &
done
echo "Submitted batch job 7"
""",
    "srun": '#!/bin/bash\nwhile [[ $1 != *python* || $1 == *%* ]]; do shift; done\nexec "$@"\n',
    "sacct": '#!/bin/bash\necho "JobID|State"\ncat "$(dirname "$0")/ended" 2>/dev/null || true\n',
}


@pytest.mark.parametrize(
    "launcher",
    [
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        pytest.param(["hydra/launcher=submitit_local"], marks=pytest.mark.slow),
        pytest.param(["hydra/launcher=submitit_slurm", "hydra.launcher.partition=big"], marks=pytest.mark.slow),
    ],
)
def test_a_launcher_runs_each_job_and_reports_failures(tiny, tmp_path, monkeypatch, launcher):
    for name, script in SLURM.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    runs = tmp_path / "my runs"
    with pytest.raises(UserError, match=r"(?s)1 of 2 jobs failed.*lr=1e\+30: The loss stopped being finite"):
        sweep([*tiny("optimizer.lr=1e30,0.001", f"output_dir={runs}"), *launcher])
    assert len([*runs.glob("*/results.json")]) == 1 and len([*runs.glob(".launches/*/[01].log")]) == 2
    assert (runs / "report" / "report.html").exists()
    if "slurm" in launcher[0]:
        assert "#SBATCH --partition=big" in (tmp_path / "submitted").read_text()


@pytest.mark.parametrize(("devices", "expected"), [(1, ["2", "3", "5"]), (2, ["2,3"]), ("auto", ["2,3,5"])])
def test_the_visible_gpus_are_shared_out(monkeypatch, devices, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3,5")
    slots = gpu_slots([{"devices": devices, "accelerator": "auto"}])
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in slots] == expected
    assert not gpu_slots([{"devices": devices, "accelerator": "cpu"}])


def test_no_two_jobs_hold_one_gpu_and_a_crash_is_recorded(tmp_path, monkeypatch):
    held, used = {"0": threading.Lock(), "1": threading.Lock()}, []

    def job(role, config, every_second, environment, log):
        assert held[environment["GPU"]].acquire(blocking=False)
        used.append(environment["GPU"])
        time.sleep(0.1)
        held[environment["GPU"]].release()
        return -9 if config.stem == "3" else 0

    monkeypatch.setattr(task, "run_worker", job)
    work = task.Task(tmp_path, ["job"] * 5, [{"GPU": "0"}, {"GPU": "1"}])
    with FileLock(tmp_path / task.ALIVE), ThreadPoolExecutor(5) as pool:
        [*pool.map(work, (SimpleNamespace(job=number) for number in range(5)))]
    assert len(used) == 5 and set(used) == {"0", "1"}
    assert [path.read_text()[:26] for path in tmp_path.glob("*.error")] == ["It was killed by signal 9."]
    with pytest.raises(SystemExit, match="sweep has ended"):
        work(SimpleNamespace(job=0))
