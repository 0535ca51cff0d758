"""Down-sampling by farthest points, for the backbones that group neighbours around the survivors."""

from torch import Tensor

from pointdg import ops

FEWEST_POINTS = 4


def sample_and_group(positions: Tensor, stride: int, k: int) -> tuple[Tensor, Tensor]:
    """The indices (B, Q) of one point in `stride`, and the graph (B, Q, k) of the points nearest to each."""
    centres = ops.farthest_points(positions, survivor_count(positions.shape[1], stride))
    return centres, ops.nearest(ops.gather_rows(positions, centres), positions, k)


def survivor_count(num_points: int, stride: int) -> int:
    return min(num_points, max(num_points // stride, FEWEST_POINTS))
