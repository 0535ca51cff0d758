"""Times steps beside textbook PyTorch, each in a process of its own, and prints Markdown."""

import argparse
import fnmatch
import json
import os
import resource
import subprocess
import sys
import time

import torch

from benchmarks import floors
from benchmarks.cases import CASES, Case
from benchmarks.step import is_mixed

_MEMORY_SHARE = 0.85
_GPU_SECONDS = 450
_OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "bad_alloc", "MemoryError")

Timing = dict[str, float] | str


def _limit_memory() -> None:
    """So that a baseline that does not fit fails, and leaves the machine alive."""
    limit = int(_MEMORY_SHARE * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def timing(case: Case, form: str, device: str, deadline: float | None) -> Timing:
    """The measurement, or why there is none."""
    if form == "compiled" and case.method == "metasets":
        return "no second derivatives"
    try:
        finished = subprocess.run(
            [sys.executable, "-m", "benchmarks.step", case.name, form, device],
            capture_output=True,
            text=True,
            timeout=deadline and max(0, deadline - time.monotonic()),
            preexec_fn=_limit_memory if device == "cpu" and sys.platform == "linux" else None,
        )
    except subprocess.TimeoutExpired:
        return "out of time"
    if finished.returncode == 0:
        return json.loads(finished.stdout.splitlines()[-1])
    if any(sign in finished.stderr for sign in _OUT_OF_MEMORY):
        return "does not fit"
    print(finished.stderr[-2000:], file=sys.stderr)
    cause = (finished.stderr.strip().splitlines() or [f"status {finished.returncode}"])[-1]
    return f"failed: {cause[:80].replace('|', '/')}"


def milliseconds(seconds: float) -> str:
    return format(1000 * seconds, ".3g" if seconds < 0.1 else ".0f")


def row(case: Case, timings: dict[str, Timing], device: str, rate: float) -> list[str]:
    cells = [case.name, *(t if isinstance(t, str) else milliseconds(t["seconds"]) for t in timings.values())]
    ours, *others = timings.values()
    if isinstance(ours, str):
        return [*cells, *[""] * 5]
    best = min((t for t in others if not isinstance(t, str)), key=lambda t: t["seconds"], default=None)
    work = floors.multiply_adds(case, device)
    return [
        *cells,
        f"**{best['seconds'] / ours['seconds']:.1f}x**" if best else "",
        f"{ours['seconds'] * rate / work:.2f}x" if work else "",
        f"{ours['peak'] / 1e9:.2f}",
        f"{ours['above_idle'] / 1e9:.2f}",
        f"{best['above_idle'] / 1e9:.2f}" if best else "",
    ]


def check_card() -> bool:
    if not torch.cuda.is_available():
        sys.exit("Error: this Python's PyTorch sees no CUDA device.")
    from pointdg.ops.cuda import check_kernels

    faults = check_kernels(torch.device("cuda"))
    for kernel, found in faults.items():
        print(f"- {kernel}: {'; '.join(found) or 'agrees with its plain form'}")
    return not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases to run, such as 'train/*/dgcnn/*'")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--baselines", nargs="*", default=["eager", "compiled"], choices=["eager", "compiled"])
    arguments = parser.parse_args()
    gpu = arguments.device == "cuda"
    deadline = time.monotonic() + _GPU_SECONDS if gpu else None
    sound = check_card() if gpu else True
    cases = [c for c in CASES if (c.gpu or not gpu) and any(fnmatch.fnmatch(c.name, p) for p in arguments.patterns)]
    mixed = {case: is_mixed(case, torch.device(arguments.device)) for case in cases}
    rates = {low: floors.best_rate(torch.device(arguments.device), low) for low in {*mixed.values()}}

    machine = torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} CPU threads"
    peaks = ", ".join(f"{2e-9 * rate:.0f} GFLOP/s in {'bfloat16' if low else 'float32'}" for low, rate in rates.items())
    print(f"\n{machine}, torch {torch.__version__}; dense products reach {peaks}.\n")
    forms = ["pointdg", *arguments.baselines]
    header = [
        "case",
        *(f"{form} ms" for form in forms),
        "speed-up",
        "of floor",
        "peak GB",
        "GB above idle",
        "baseline's",
    ]
    print("| " + " | ".join(header) + " |\n|---" + "|--:" * (len(header) - 1) + "|")
    for case in cases:
        timings = {form: timing(case, form, arguments.device, deadline) for form in forms}
        sound &= not any(str(each).startswith("failed") for each in timings.values())
        print("| " + " | ".join(row(case, timings, arguments.device, rates[mixed[case]])) + " |", flush=True)
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
