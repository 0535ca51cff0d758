"""CPU forms of the primitives: Numba kernels, and oneDNN for dense products."""

from pointdg.ops.cpu.dense import add_product, cross_product, cross_scatter, product, scatter_matrix
from pointdg.ops.cpu.edge_layer import edge_layer, edge_max_backward
from pointdg.ops.cpu.edges import neighbour_argmax, neighbour_spread, neighbour_sum
from pointdg.ops.cpu.images import window_max, z_buffer
from pointdg.ops.cpu.kernel_points import kernel_collect, kernel_spread
from pointdg.ops.cpu.maxima import product_max, product_max_backward
from pointdg.ops.cpu.norm import column_moments, norm_backward, norm_forward
from pointdg.ops.cpu.search import farthest, nearest
from pointdg.ops.cpu.winograd import convolution_weight_gradient, convolved

__all__ = [
    "add_product",
    "column_moments",
    "convolution_weight_gradient",
    "convolved",
    "cross_product",
    "cross_scatter",
    "edge_layer",
    "edge_max_backward",
    "farthest",
    "kernel_collect",
    "kernel_spread",
    "nearest",
    "neighbour_argmax",
    "neighbour_spread",
    "neighbour_sum",
    "norm_backward",
    "norm_forward",
    "product",
    "product_max",
    "product_max_backward",
    "scatter_matrix",
    "window_max",
    "z_buffer",
]
