"""The classifier on top of pooled features."""

from collections.abc import Sequence

from torch import Tensor, nn

from pointdg.backbones.layers import Linear
from pointdg.errors import UserError


class Head(nn.Module):
    """Linear, batch norm, activation and dropout for each width, then a linear map to the classes."""

    def __init__(
        self, inputs: int, num_classes: int, widths: Sequence[int], dropout: Sequence[float], slope: float
    ) -> None:
        super().__init__()
        if len(dropout) != len(widths):
            raise UserError(f"head.dropout needs one rate for each of the {len(widths)} head.widths.")
        sizes = [inputs, *widths]
        self.layers = nn.ModuleList(
            nn.Sequential(Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.LeakyReLU(slope))
            for before, after in zip(sizes, widths, strict=False)
        )
        self.dropouts = nn.ModuleList(nn.Dropout(rate) for rate in dropout)
        self.classes = Linear(sizes[-1], num_classes)

    def outputs(self, x: Tensor) -> list[Tensor]:
        """Each layer's output before dropout. The last is the logits."""
        outputs = []
        for layer, dropout in zip(self.layers, self.dropouts, strict=True):
            outputs.append(layer(x))
            x = dropout(outputs[-1])
        return [*outputs, self.classes(x)]

    def forward(self, x: Tensor) -> Tensor:
        return self.outputs(x)[-1]
