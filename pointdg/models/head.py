"""The classifier on top of pooled features."""

from collections.abc import Sequence

from torch import Tensor, nn

from pointdg.backbones.layers import Linear
from pointdg.errors import UserError, require_choice

_NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm, "none": nn.Identity}


class Head(nn.Module):
    """Linear, norm, activation and dropout for each width, then a linear map to the classes.

    `norm` is "batch", which is the default, "layer" or "none".
    """

    def __init__(
        self,
        inputs: int,
        num_classes: int,
        widths: Sequence[int],
        dropout: Sequence[float],
        slope: float,
        norm: str | None = None,
    ) -> None:
        super().__init__()
        require_choice("head.norm", norm := norm or "batch", _NORMS)
        if len(dropout) != len(widths):
            raise UserError(f"head.dropout needs one rate for each of the {len(widths)} head.widths.")
        sizes = [inputs, *widths]
        self.layers = nn.ModuleList(
            nn.Sequential(Linear(before, after, bias=norm == "none"), _NORMS[norm](after), nn.LeakyReLU(slope))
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
