"""A product fused with the max over neighbours. What lies between exists one panel of one cloud at a time."""

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.edges import max_over_neighbours
from pointdg.ops.cpu.launch import kernel
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.tiles import (
    TILE_ROWS,
    blocks,
    empty_operand,
    fill_operand,
    multiply_tile,
    operand_kind,
    scratch,
    weight_panels,
)
from pointdg.ops.cpu.vectors import load, load_whole, splat, store, where
from pointdg.ops.cpu.words import store_words


@kernel
def _edge_layer(
    _: int,
    first: int,
    end: int,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    graph: np.ndarray,
    slope: float,
    kind: np.ndarray,
    out: np.ndarray,
    slots: np.ndarray,
) -> None:
    num_points, outputs = out.shape[1:]
    to_u, to_v = weight_panels(weight[:outputs], kind), weight_panels(weight[outputs:], kind)
    rows = empty_operand(num_points, x.shape[2], kind)
    u, v = scratch(num_points + TILE_ROWS, np.float32), scratch(TILE_ROWS, np.float32)
    for task in range(first, end):
        cloud, panel = divmod(task, len(to_u))
        if task == first or panel == 0:
            fill_operand(x[cloud], rows)
        for start in range(0, num_points, TILE_ROWS):
            tile = multiply_tile(rows, start, to_u[panel])
            for offset in range(TILE_ROWS):
                store_words(u, (start + offset, 0), tile[offset])
        for start in range(0, num_points, TILE_ROWS):
            tile = multiply_tile(rows, start, to_v[panel])
            shift = load(bias, (panel * WIDTH,))
            for offset in range(TILE_ROWS):
                store_words(v, (offset, 0), tile[offset] + shift)
            for point in range(start, min(start + TILE_ROWS, num_points)):
                best, winner = max_over_neighbours(u, 0, graph, cloud, point)
                best = best + load_whole(v, (point - start, 0))
                store(out, (cloud, point, panel * WIDTH), where(best > splat(0), best, best * splat(slope)))
                store(slots, (cloud, point, panel * WIDTH), winner)


def edge_layer(
    x: Tensor, weight: Tensor, bias: Tensor, graph: Tensor, slope: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    out = empty_floats(*x.shape[:2], len(bias))
    slots = torch.empty_like(out, dtype=torch.uint8 if graph.shape[2] <= 256 else torch.int16)
    _edge_layer(
        len(x) * blocks(len(bias), WIDTH), x, weight, bias, graph, float(slope), operand_kind(dtype), out, slots
    )
    return out, slots


@kernel
def _edge_max_backward(
    _: int,
    first: int,
    end: int,
    grad: np.ndarray,
    out: np.ndarray,
    slots: np.ndarray,
    graph: np.ndarray,
    slope: float,
    grad_uv: np.ndarray,
) -> None:
    num_points, outputs = grad.shape[1:]
    for cloud in range(first, end):
        rows = grad_uv[cloud]
        for point in range(num_points):
            for channel in range(0, outputs, WIDTH):
                store(rows, (point, 0, channel), splat(0))
        for point in range(num_points):
            for channel in range(0, outputs, WIDTH):
                value = load(grad, (cloud, point, channel))
                active = load(out, (cloud, point, channel)) > splat(0)
                store(rows, (point, 1, channel), where(active, value, value * splat(slope)))
            neighbours, winners, values = graph[cloud, point], slots[cloud, point], rows[point, 1]
            for lane in range(np.uint64(outputs)):
                rows[np.uint64(neighbours[np.uint64(winners[lane])]), 0, lane] += values[lane]


def edge_max_backward(grad: Tensor, out: Tensor, slots: Tensor, graph: Tensor, slope: float) -> Tensor:
    grad_uv = empty_floats(*grad.shape[:2], 2, grad.shape[2])
    _edge_max_backward(len(grad), grad, out, slots, graph, float(slope), grad_uv)
    return grad_uv.flatten(2)
