"""Each loss against numbers worked out by hand, or by loops over its formula."""

import math
import statistics
from itertools import combinations

import numpy as np
import pytest
import torch
from pytest import approx

from pointdg.losses.adversarial import discrepancy, reverse_gradient
from pointdg.losses.contrastive import info_nce, paired_cosine
from pointdg.losses.mmd import hard_mmd, max_hard_mmd, mmd, soft_mmd
from pointdg.losses.reconstruction import chamfer_loss
from pointdg.losses.weights import class_weights, inverse_distance_weights, symmetric_kl

S_LABELS, T_LABELS = torch.tensor([0, 0, 1, 2, 0, 1]), torch.tensor([0, 1, 1, 1, 2, 0])


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(6, 5) * 3, torch.randn(6, 5) + 1


def by_loops(s, t, s_weights, t_weights, labels=None):
    rows = np.concatenate([s, t]).astype(float)
    rows = (rows - rows.mean(0)) / rows.std(0)
    median = statistics.median_low(((a - b) ** 2).sum() for a, b in combinations(rows, 2))
    if labels is not None:
        rows = np.hstack([rows, math.sqrt(0.3 * median) * np.eye(3)[labels]])

    def mean_kernel(first, second):
        total = sum(
            wa * wb * math.exp(-((a - b) ** 2).sum() / (scale * median))
            for a, wa in zip(*first, strict=True)
            for b, wb in zip(*second, strict=True)
            for scale in (0.25, 0.5, 1, 2, 4)
        )
        return total / sum(first[1]) / sum(second[1])

    s, t = (rows[: len(s)], s_weights), (rows[len(s) :], t_weights)
    return approx(mean_kernel(s, s) + mean_kernel(t, t) - 2 * mean_kernel(s, t), rel=1e-4)


def test_mmd(features):
    assert mmd(*features).item() == by_loops(*features, [1] * 6, [1] * 6)


def test_mmd_of_two_points_by_hand():
    expected = 2 * (5 - sum(math.exp(-1 / scale) for scale in (0.25, 0.5, 1, 2, 4)))
    assert mmd(torch.tensor([[0.0]]), torch.tensor([[7.0]])).item() == approx(expected)


def test_weighted_soft_mmd(features):
    weights = [0.5, 2.0, 0.25, 1.25, 1.0, 1.0]
    expected = by_loops(*features, weights, weights, torch.cat([S_LABELS, T_LABELS]))
    assert soft_mmd(*features, S_LABELS, T_LABELS, torch.tensor(weights)).item() == expected


def test_hard_forms(features):
    assert hard_mmd(*features, S_LABELS, T_LABELS).item() == by_loops(*features, *[[1, 0, 1, 0, 0, 0]] * 2)
    expected = by_loops(*features, [1, 1, 1, 1, 0, 1], [1, 1, 1, 0, 1, 1])
    assert max_hard_mmd(*features, S_LABELS, T_LABELS).item() == expected


@pytest.mark.parametrize("loss", [hard_mmd, max_hard_mmd])
def test_hard_forms_are_zero_with_no_class_in_common(features, loss):
    s = features[0].requires_grad_()
    value = loss(s, features[1], S_LABELS, T_LABELS + 3)
    value.backward()
    assert value == 0 and (s.grad == 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_mmd_is_zero_on_equal_batches_never_negative_and_free_of_scale(seed):
    torch.manual_seed(seed)
    s, t, weights = torch.randn(9, 4), torch.randn(9, 4), torch.rand(9)
    assert mmd(s, s, weights).item() == approx(0, abs=1e-5)
    assert mmd(s, t, weights) > 0
    assert mmd(1000 * s + 5, 1000 * t + 5, weights).item() == approx(mmd(s, t, weights).item(), rel=1e-3)


def test_mmd_of_constant_features_has_a_finite_gradient():
    s = torch.ones(4, 3, requires_grad=True)
    mmd(s, torch.ones(4, 3)).backward()
    assert s.grad.isfinite().all()


def test_class_weights():
    assert class_weights(torch.tensor([1, 32, 0]), 0.2).tolist() == approx([2 / 3, 1 / 3, 0])
    assert class_weights(torch.tensor([1, 32]), 0).tolist() == [0.5, 0.5]


def test_symmetric_kl():
    a, b = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.9, 0.1]]).log()
    forward = 0.5 * math.log(0.5 / 0.9) + 0.5 * math.log(0.5 / 0.1)
    backward = 0.9 * math.log(0.9 / 0.5) + 0.1 * math.log(0.1 / 0.5)
    assert symmetric_kl(a, b).item() == approx((forward + backward) / 2)
    assert symmetric_kl(torch.tensor([[1e4, 0]]), torch.tensor([[0, 1e4]])).isfinite()


def test_sample_weights_favour_close_pairs_within_bounds():
    assert inverse_distance_weights(torch.tensor([1.0, 7.0])).tolist() == approx([1.6, 0.4])
    assert inverse_distance_weights(torch.tensor([0.0] + [1.0] * 99)).max() < 5
    assert inverse_distance_weights(torch.zeros(3)).tolist() == approx([1, 1, 1])


def test_info_nce(features):
    unit = [row / np.linalg.norm(row) for row in features[0].double().numpy()]
    total = 0
    for a in range(6):
        chances = {b: math.exp(unit[a] @ unit[b] / 0.07) for b in range(6) if b != a}
        positives = [-math.log(chances[b] / sum(chances.values())) for b in chances if S_LABELS[b] == S_LABELS[a]]
        total += statistics.fmean(positives or [0])
    assert info_nce(features[0], S_LABELS, 0.07).item() == approx(total / 6, rel=1e-5)


def test_paired_cosine():
    s, t = torch.tensor([[1.0, 0]] * 3), torch.tensor([[3.0, 4], [3, 4], [0, 1]])
    loss = paired_cosine(s, t, torch.tensor([0, 0, 0]), torch.tensor([0, 1, 1]), torch.tensor([2.0, 0.5, 0.5]))
    assert loss.item() == approx((2 * 0.4 + 0.5 * 0.4) / 3)


def test_adversarial_pieces():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    reversed_x = reverse_gradient(x, 0.5)
    reversed_x.square().sum().backward()
    assert reversed_x.tolist() == [1, 2] and x.grad.tolist() == [-1, -2]
    assert discrepancy(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.9, 0.1]]).log()).item() == approx(0.4)


def test_chamfer_loss_adds_both_ways_and_pulls_towards_the_nearest():
    predicted = torch.tensor([[[0.0, 0, 0], [1, 0, 0]]], requires_grad=True)
    loss = chamfer_loss(predicted, torch.tensor([[[0.0, 0, 0], [4, 0, 0]]]))
    loss.backward()
    assert loss.item() == approx(1 / 2 + 9 / 2) and predicted.grad[0, :, 0].tolist() == approx([0, 1 - 3])
