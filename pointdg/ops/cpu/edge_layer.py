"""A product fused with the max over neighbours. What lies between exists one panel of one cloud at a time."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops.cpu.edges import max_over_neighbours
from pointdg.ops.cpu.launch import inlined, kernel, worker_count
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

# The gradients of this many points stay in the first-level cache for both of their products.
_CHUNK_ROWS = 16 * TILE_ROWS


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


@inlined
def _pass_back(
    grads: np.ndarray, x: np.ndarray, panels: np.ndarray, rows: np.ndarray, grad_x: np.ndarray, grad_weight: np.ndarray
) -> None:
    """Add what a chunk of one panel's gradients gives to x and to the panel's weights (inputs, WIDTH)."""
    for channel in range(0, x.shape[1], TILE_ROWS):
        tile = multiply_tile(x.T, channel, grads)
        for offset in range(TILE_ROWS):
            at = (channel + offset, 0)
            store_words(grad_weight, at, load_whole(grad_weight, at) + tile[offset])
    if grad_x.size:
        fill_operand(grads, rows)
        for panel in range(len(panels)):
            for row in range(0, len(x), TILE_ROWS):
                tile = multiply_tile(rows, row, panels[panel])
                for offset in range(TILE_ROWS):
                    if row + offset < len(x):
                        at = (row + offset, panel * WIDTH)
                        store(grad_x, at, load(grad_x, at) + tile[offset])


@kernel
def _edge_layer_backward(
    worker: int,
    first: int,
    end: int,
    grad: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    slots: np.ndarray,
    graph: np.ndarray,
    slope: float,
    kind: np.ndarray,
    grad_x: np.ndarray,
    grad_weights: np.ndarray,
    grad_biases: np.ndarray,
) -> None:
    num_points, outputs = grad.shape[1:]
    num_panels = blocks(outputs, WIDTH)
    panels = [weight_panels(weights[index], kind) for index in range(len(weights))]
    grad_u, grad_v = scratch(num_points, np.float32), scratch(_CHUNK_ROWS, np.float32)
    rows = empty_operand(_CHUNK_ROWS, WIDTH, kind)
    for cloud in range(first, end):
        grad_x[cloud].fill(0)
        for panel in range(num_panels):
            channel = panel * WIDTH
            grad_u.fill(0)
            for is_u in range(2):
                for start in range(0, num_points, _CHUNK_ROWS):
                    stop = min(start + _CHUNK_ROWS, num_points)
                    for point in range(start, start if is_u else stop):
                        value = load(grad, (cloud, point, channel))
                        value = where(load(out, (cloud, point, channel)) > splat(0), value, value * splat(slope))
                        store_words(grad_v, (point - start, 0), value)
                        store_words(grad_biases, (worker, channel), load_whole(grad_biases, (worker, channel)) + value)
                        winner = load(slots, (cloud, point, channel))
                        for slot in range(graph.shape[2]):
                            at = (graph[cloud, point, slot], 0)
                            held = load_whole(grad_u, at)
                            store_words(grad_u, at, where(winner == splat(slot), held + value, held))
                    index = panel if is_u else num_panels + panel
                    _pass_back(
                        grad_u[start:stop] if is_u else grad_v[: stop - start],
                        x[cloud, start:stop],
                        panels[index],
                        rows,
                        grad_x[cloud, start:stop],
                        grad_weights[worker, index],
                    )


def edge_layer_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    out: Tensor,
    slots: Tensor,
    graph: Tensor,
    slope: float,
    dtype: torch.dtype,
    wants_x: bool,
) -> tuple[Tensor | None, Tensor, Tensor]:
    inputs, outputs, workers = x.shape[2], out.shape[2], worker_count(len(x))
    weights = F.pad(weight.unflatten(0, (2, -1)), (0, 0, 0, -outputs % WIDTH)).reshape(-1, WIDTH, inputs).mT
    grad_x = empty_floats(*x.shape[:2], inputs * wants_x)
    grad_weights = x.new_zeros(workers, len(weights), inputs + TILE_ROWS, WIDTH)
    grad_biases = x.new_zeros(workers, len(weights) // 2 * WIDTH)
    given = grad, x, weights, out, slots, graph, float(slope), operand_kind(dtype)
    _edge_layer_backward(len(x), *given, grad_x, grad_weights, grad_biases)
    grad_weight = grad_weights.sum(0)[:, :inputs].mT.reshape(2, -1, inputs)[:, :outputs].flatten(0, 1)
    return grad_x if wants_x else None, grad_weight, grad_biases.sum(0)[:outputs]
