import torch

from benchmarks.textbook import textbook
from pointdg.backbones.base import Level
from pointdg.backbones.point_transformer import Attention, PointTransformer
from pointdg.ops import attention
from tests.backbones.checks import BackboneChecks, clouds, score


class TestPointTransformer(BackboneChecks):
    full, parameters = PointTransformer, 9_429_184

    def small(self):
        return PointTransformer([8, 16, 16], inner_width=24, k=6)


def test_attention_in_many_blocks_matches_textbook_for_inputs_too(monkeypatch):
    monkeypatch.setattr(attention, "_CPU_BLOCK_FLOATS", 25 * 5 * 16)
    torch.manual_seed(0)
    layer, level = (
        Attention(4, 16, 5),
        Level(clouds(2, 40).requires_grad_(), torch.randn(2, 40, 4).requires_grad_()),
    )
    actual, expected = (
        torch.autograd.grad(score(form(level).features), [*level, *form.parameters()])
        for form in (layer, textbook(layer))
    )
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-7)
