"""Geometry and fused layers on channels-last batches (B, N, C). The only place that knows CPU from GPU.

Every op checks its arguments first. A wrong shape, type or device, or an empty tensor, raises `ValueError`. An index
out of range raises `IndexError` on the CPU, and fails an asynchronous assert on CUDA.
"""

from pointdg.ops.allocator import reuse_freed_memory
from pointdg.ops.dispatch import plain_forms
from pointdg.ops.fused import edge_conv, linear_norm, linear_norm_max
from pointdg.ops.geometry import (
    chamfer_distance,
    farthest_points,
    nearest,
    nearest_mask,
    spatial_order,
    square_distances,
    window_max,
    z_buffer,
)
from pointdg.ops.pooling import gather_features, gather_rows, neighbour_max, neighbour_sum, product_max, row_max
from pointdg.ops.products import linear

__all__ = [
    "chamfer_distance",
    "edge_conv",
    "farthest_points",
    "gather_features",
    "gather_rows",
    "linear",
    "linear_norm",
    "linear_norm_max",
    "nearest",
    "nearest_mask",
    "neighbour_max",
    "neighbour_sum",
    "plain_forms",
    "product_max",
    "reuse_freed_memory",
    "row_max",
    "spatial_order",
    "square_distances",
    "window_max",
    "z_buffer",
]
