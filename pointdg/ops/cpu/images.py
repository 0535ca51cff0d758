"""Depth images."""

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import kernel


@kernel
def _nearest_depths(_: int, first: int, end: int, pixel: np.ndarray, depth: np.ndarray, out: np.ndarray) -> None:
    for image in range(first, end):
        for point in range(pixel.shape[1]):
            place = np.uint64(pixel[image, point])
            out[image, place] = min(out[image, place], depth[image, point])


def z_buffer(pixel: Tensor, depth: Tensor, num_pixels: int) -> Tensor:
    out = depth.new_full((len(depth), num_pixels), torch.inf)
    _nearest_depths(len(depth), pixel, depth, out)
    return out


@kernel
def _window_maxima(_: int, first: int, end: int, images: np.ndarray, column: np.ndarray, out: np.ndarray) -> None:
    height, width = images.shape[1:]
    for image in range(first, end):
        for row in range(height):
            above, below = max(row - 1, 0), min(row + 1, height - 1)
            for x in range(width):
                column[image, x + 1] = max(images[image, above, x], images[image, row, x], images[image, below, x])
            for x in range(width):
                out[image, row, x] = max(column[image, x], column[image, x + 1], column[image, x + 2])


def window_max(images: Tensor) -> Tensor:
    out = images.new_empty(images.shape)
    _window_maxima(len(images), images, images.new_full((len(images), images.shape[2] + 2), -torch.inf), out)
    return out
