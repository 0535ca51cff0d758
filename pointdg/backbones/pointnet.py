"""PointNet: Qi et al., "PointNet: Deep Learning on Point Sets for 3D Classification and Segmentation", CVPR 2017."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg.backbones.base import Backbone, Level
from pointdg.backbones.layers import Linear, OnFeatures, Pointwise, PointwiseMax


class TNet(nn.Module):
    """Multiplies a cloud's features by a matrix predicted from them, which starts as the identity."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(Pointwise(size, 64), Pointwise(64, 128), PointwiseMax(128, 1024))
        self.hidden = nn.Sequential(
            *(Linear(1024, 512, bias=False), nn.LayerNorm(512), nn.LeakyReLU(0.2)),
            *(Linear(512, 256, bias=False), nn.LayerNorm(256), nn.LeakyReLU(0.2)),
        )
        self.matrix = Linear(256, size * size)
        nn.init.zeros_(self.matrix.weight)
        nn.init.zeros_(self.matrix.bias)

    def forward(self, x: Tensor) -> Tensor:
        size = x.shape[-1]
        matrix = self.matrix(self.hidden(self.encoder(x)[:, 0])).unflatten(1, (size, size))
        with torch.autocast(x.device.type, enabled=False):
            return torch.baddbmm(x, x, matrix)


class PointNet(Backbone):
    """Layers on each point alone, then a max.

    Args:
        widths: of the layers, one a stage.
        width: of the last layer, which is pooled.
        t_nets: whether a `TNet` comes before the first and third stages.
    """

    def __init__(self, widths: Sequence[int] = (64, 64, 64, 128), width: int = 1024, t_nets: bool = False) -> None:
        stages = []
        for index, (inputs, outputs) in enumerate(zip([3, *widths], widths, strict=False)):
            alignment = [TNet(inputs)] if t_nets and index in (0, 2) else []
            stages.append(OnFeatures(*alignment, Pointwise(inputs, outputs)))
        super().__init__(stages, widths, width)
        self.last = PointwiseMax(widths[-1], width)

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        return self.last(levels[-1].features, parts)
