"""PointMLP against its textbook twin."""

import gc
import weakref

import pytest
import torch

from pointdg.backbones.pointmlp import PointMLP, Residual
from pointdg.errors import UserError
from pointdg.ops.recompute import keeping_products
from tests.backbones.checks import BackboneChecks


class TestPointMLP(BackboneChecks):
    full, parameters = PointMLP, 12_569_600

    def small(self):
        return PointMLP([8, 16, 32], blocks=[2, 1], hidden_ratio=0.5, k=6, stride=4)


def test_activations_are_not_stored_and_products_go_with_the_backward_pass():
    block, seen = Residual(4, 4), []

    def run(tape, x):
        product = tape.linear(x, block.first)
        activation = tape.norm(product, block.first_norm).relu_()
        seen.extend(weakref.ref(tensor.untyped_storage()) for tensor in (product, activation))
        return tape.linear(activation, block.second).sum()

    gc.disable()
    try:
        loss = keeping_products(run, torch.randn(9, 4))
        assert [storage() is not None for storage in seen] == [True, False]
        loss.backward()
        assert all(storage() is None for storage in seen)
    finally:
        gc.enable()


def test_blocks_must_match_widths():
    with pytest.raises(UserError, match=r"backbone\.blocks needs 2"):
        PointMLP(widths=[8, 16, 32])
