"""PointNet: Qi et al., "PointNet: Deep Learning on Point Sets for 3D Classification and Segmentation", CVPR 2017."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg.backbones.base import Backbone, Level
from pointdg.backbones.layers import Linear, OnFeatures, Pointwise, PointwiseMax
from pointdg.errors import require_choice

# Each with the slope of the activation that follows it in the networks that use it.
_T_NET_NORMS = {"layer": (nn.LayerNorm, 0.2), "batch": (nn.BatchNorm1d, 0.01)}


class TNet(nn.Module):
    """Multiplies a cloud's features by a matrix predicted from them."""

    def __init__(self, size: int, norm: str = "layer", start: str = "identity") -> None:
        super().__init__()
        require_choice("backbone.t_net_norm", norm, _T_NET_NORMS)
        require_choice("backbone.t_net_start", start, ["identity", "random"])
        make_norm, slope = _T_NET_NORMS[norm]
        self.encoder = nn.Sequential(Pointwise(size, 64), Pointwise(64, 128), PointwiseMax(128, 1024))
        self.hidden = nn.Sequential(
            *(Linear(1024, 512, bias=False), make_norm(512), nn.LeakyReLU(slope)),
            *(Linear(512, 256, bias=False), make_norm(256), nn.LeakyReLU(slope)),
        )
        self.matrix = Linear(256, size * size)
        if start == "identity":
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
        t_net_norm: of their dense layers: "layer", which is the default, or "batch".
        t_net_start: their matrices before training: "identity", which is the default, or "random".
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 64, 64, 128),
        width: int = 1024,
        t_nets: bool = False,
        t_net_norm: str | None = None,
        t_net_start: str | None = None,
    ) -> None:
        given = {name: value for name, value in (("norm", t_net_norm), ("start", t_net_start)) if value is not None}
        stages = []
        for index, (inputs, outputs) in enumerate(zip([3, *widths], widths, strict=False)):
            alignment = [TNet(inputs, **given)] if t_nets and index in (0, 2) else []
            stages.append(OnFeatures(*alignment, Pointwise(inputs, outputs)))
        super().__init__(stages, widths, width)
        self.last = PointwiseMax(widths[-1], width)

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        return self.last(levels[-1].features, parts)
