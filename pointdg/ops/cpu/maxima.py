"""A product fused with the max over points, and its sparse backward pass."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel, worker_count
from pointdg.ops.cpu.tiles import TILE_ROWS, multiply_tile, operand, panel_count, rounded, scratch
from pointdg.ops.cpu.vectors import WIDTH, load, load_whole, multiply_add, splat, store, where

# The products of this many points stay in the first-level cache while each part looks through them.
_BLOCK_ROWS = 12 * TILE_ROWS


@inlined
def _list_members(parts: np.ndarray, members: np.ndarray, ends: np.ndarray) -> None:
    """Each part's points in order, and where those of each block end."""
    for part in range(len(parts)):
        count = 0
        for point in range(parts.shape[1]):
            members[part, count] = point
            count += parts[part, point]
            ends[part, point // _BLOCK_ROWS + 1] = count


@kernel
def _product_max(
    _: int,
    first: int,
    end: int,
    x: np.ndarray,
    panels: np.ndarray,
    parts: np.ndarray,
    values: np.ndarray,
    winners: np.ndarray,
) -> None:
    num_parts, num_points = parts.shape[1:]
    blocks = -(-num_points // _BLOCK_ROWS)
    members, ends = np.empty((num_parts, num_points), np.int64), np.zeros((num_parts, blocks + 1), np.int64)
    products = scratch(_BLOCK_ROWS, np.float32)
    best, best_points = scratch(num_parts, np.float32), scratch(num_parts, np.float32)
    for task in range(first, end):
        cloud, panel = divmod(task, len(panels))
        if task == first or panel == 0:
            _list_members(parts[cloud], members, ends)
        best.fill(-np.inf)
        best_points.fill(0)
        rows, columns = x[cloud], panels[panel]
        for block in range(blocks):
            start = block * _BLOCK_ROWS
            for row in range(0, min(_BLOCK_ROWS, num_points - start), TILE_ROWS):
                tile = multiply_tile(rows, start + row, columns)
                for offset in range(TILE_ROWS):
                    store(products, (row + offset, 0), tile[offset])
            for part in range(num_parts):
                top, winner = load_whole(best, (part, 0)), load_whole(best_points, (part, 0))
                for member in range(ends[part, block], ends[part, block + 1]):
                    point = members[part, member]
                    value = load_whole(products, (point - start, 0))
                    winner = where(value > top, splat(point), winner)
                    top = where(value > top, value, top)
                store(best, (part, 0), top)
                store(best_points, (part, 0), winner)
        for part in range(num_parts):
            store(values, (cloud, part, panel * WIDTH), load_whole(best, (part, 0)))
            store(winners, (cloud, part, panel * WIDTH), load_whole(best_points, (part, 0)))


def product_max(x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    if x.shape[2] != weight.shape[1]:
        raise ValueError(f"The weight takes {weight.shape[1]} channels, and the points have {x.shape[2]}.")
    parts = (torch.ones(1, 1, 1, dtype=torch.bool) if parts is None else parts).expand(len(x), -1, x.shape[1])
    padded = F.pad(operand(rounded(weight, dtype)), (0, 0, 0, -len(weight) % WIDTH))
    values = x.new_empty(len(x), parts.shape[1], len(weight))
    winners = torch.empty_like(values, dtype=torch.int64)
    tasks = len(x) * panel_count(len(weight))
    _product_max(tasks, operand(rounded(x, dtype)), padded.unflatten(0, (-1, WIDTH)).mT, parts, values, winners)
    return values, winners


@kernel
def _product_max_backward(
    worker: int,
    first: int,
    end: int,
    grad: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray,
    winners: np.ndarray,
    grad_x: np.ndarray,
    grad_weights: np.ndarray,
) -> None:
    for cloud in range(first, end):
        grad_x[cloud].fill(0)
        for output in range(len(weight)):
            for channel in range(0, x.shape[2], WIDTH):
                row = load(weight, (output, channel))
                total = load(grad_weights, (worker, output, channel))
                for part in range(grad.shape[1]):
                    scale, at = (
                        splat(grad[cloud, part, output]),
                        (cloud, winners[cloud, part, output], channel),
                    )
                    total = multiply_add(scale, load(x, at), total, x)
                    store(grad_x, at, multiply_add(scale, row, load(grad_x, at), x))
                store(grad_weights, (worker, output, channel), total)


def product_max_backward(grad: Tensor, x: Tensor, weight: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    grad_x, grad_weights = x.new_empty(x.shape), weight.new_zeros(worker_count(len(x)), *weight.shape)
    _product_max_backward(len(x), grad, x, weight, winners, grad_x, grad_weights)
    return grad_x, grad_weights.sum(0)
