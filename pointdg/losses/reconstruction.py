"""How far predicted points are from the true ones."""

from torch import Tensor


def chamfer_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """The mean of `ops.chamfer_distance` over small clouds (B, n, 3), which unlike it has a gradient."""
    distances = (predicted.float()[:, :, None] - true[:, None]).square().sum(3)
    return distances.min(1).values.mean() + distances.min(2).values.mean()
