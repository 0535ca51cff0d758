"""The self-check, with stand-ins for the kernels."""

import pytest
import torch

pytest.importorskip("triton")

from pointdg.ops import cuda
from pointdg.ops.cuda.guard import Guarded
from pointdg.ops.cuda.trials import Draw

EXACT = (torch.float32, "tf32x3")


def stand_in(kernel, spoil=lambda result: result):
    """The kernel's guard around its plain form with a spoilt result, and a log of the launches."""
    launches = []

    def launcher(*args):
        launches.append(args)
        return spoil(kernel.plain_form(*args))

    launcher.__name__ = kernel.name
    return Guarded(launcher, kernel.trial, adds_atomically=kernel.adds_atomically), launches


def example(kernel, *variant, batch=3):
    return kernel.trial.example(Draw(), batch, 30, *variant)


def raising(error):
    def spoil(_):
        raise error

    return spoil


@pytest.mark.parametrize(
    ("kernel", "variant", "spoil"),
    [
        (cuda.nearest, (3, 4, *EXACT), lambda graph: graph.roll(1, 1)),
        (cuda.nearest, (3, 4, *EXACT), lambda graph: graph.where(graph % 7 != 1, 0)),  # Same place, twice.
        (cuda.nearest, (3, 4, *EXACT), lambda graph: graph + 1000),
        (cuda.farthest, (256,), lambda chosen: chosen.flip(1)),
        (cuda.neighbour_sum, (3, 4), lambda sums: sums * 1.001),
        (cuda.neighbour_sum, (3, 4), raising(RuntimeError("ptxas failed"))),
        (cuda.neighbour_spread, (3, 4), lambda total: total * torch.nan),
        (cuda.edge_max, (3, 4), lambda result: (result[0], result[1] * 0)),
        (cuda.edge_max_backward, (3, 4), lambda grad: grad.roll(3, 2)),
        (cuda.product_max, (3, True, *EXACT), lambda result: (result[0].relu(), result[1])),
        (cuda.product_max, (3, False, *EXACT), lambda result: (result[0], result[1] % 128)),
        (cuda.product_max_backward, (3,), lambda grads: (grads[0], grads[1] / 2)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_wrong_kernel_warns_once_and_never_sees_real_input(kernel, variant, spoil, said):
    assert stand_in(kernel)[0].check(torch.device("cpu"), variant) is None
    guarded, launches = stand_in(kernel, spoil)
    args = example(kernel, *variant)
    for _ in range(2):
        torch.testing.assert_close(guarded(*args), kernel.plain_form(*args), rtol=0, atol=0)
    assert len(launches) == len(said()) == 1 and kernel.name in said()[0]


def test_each_variant_is_checked_once_whatever_the_batch():
    guarded, launches = stand_in(cuda.neighbour_sum)
    for channels, batch in [(3, 5), (3, 7), (8, 5), (3, 1)]:
        guarded(*example(guarded, channels, 4, batch=batch))
    assert [len(x) for x, _ in launches] == [2, 5, 7, 2, 5, 1]


def test_allowing_tf32_is_a_new_variant_but_never_rounds_coordinates(matmul):
    def precisions():
        return [cuda.nearest.trial.variant(*example(cuda.nearest, depth, 4, *EXACT))[-1] for depth in (3, 64)]

    assert precisions() == ["tf32x3", "tf32x3"]
    matmul.fp32_precision = "tf32"
    assert precisions() == ["tf32x3", "tf32"]


def test_running_out_of_memory_is_not_held_against_a_kernel():
    guarded, _ = stand_in(cuda.neighbour_sum, raising(torch.OutOfMemoryError()))
    with pytest.raises(torch.OutOfMemoryError):
        guarded(*example(guarded, 3, 4))
    assert not guarded.failed and not guarded.passed


def test_mismatched_shapes_never_reach_a_kernel():
    guarded, launches = stand_in(cuda.product_max)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        guarded(torch.ones(1, 5, 3), torch.ones(4, 2), None, torch.float32)
    assert not launches


def test_deterministic_mode_avoids_atomic_sums(monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    guarded, launches = stand_in(cuda.neighbour_spread)
    guarded(*example(guarded, 3, 4))
    assert not launches


def test_check_kernels_reports_the_wrong_kernel_alone(monkeypatch, said):
    for name, kernel in list(vars(cuda).items()):
        if isinstance(kernel, Guarded):
            monkeypatch.setattr(cuda, name, stand_in(kernel)[0])
    monkeypatch.setattr(cuda, "neighbour_sum", stand_in(cuda.neighbour_sum, torch.neg)[0])
    faults = cuda.check_kernels("cpu", [(1, 9, 3, 2)], [torch.float32])
    assert "neighbour_sum" in said()[0]
    assert [name for name, found in faults.items() if found] == ["neighbour_sum"]
