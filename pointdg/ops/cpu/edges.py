"""Sums and maxima over the rows of a graph."""

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import kernel
from pointdg.ops.cpu.tiles import panel_count, scratch
from pointdg.ops.cpu.vectors import WIDTH, load, load_whole, splat, store, where


def _checked(graph: Tensor, num_clouds: int, num_points: int) -> Tensor:
    """The kernels don't check bounds, and a graph may be the caller's own."""
    lowest, highest = graph.aminmax()
    if len(graph) != num_clouds or lowest < 0 or highest >= num_points:
        raise IndexError(f"The graph must index {num_clouds} clouds of {num_points} points.")
    return graph


@kernel
def _neighbour_sum(_: int, first: int, end: int, x: np.ndarray, graph: np.ndarray, out: np.ndarray) -> None:
    for task in range(first, end):
        cloud, point = divmod(task, graph.shape[1])
        for channel in range(0, x.shape[2], WIDTH):
            total = splat(0)
            for slot in range(graph.shape[2]):
                total = total + load(x, (cloud, graph[cloud, point, slot], channel))
            store(out, (cloud, point, channel), total)


def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    out = x.new_empty(*graph.shape[:2], x.shape[2])
    _neighbour_sum(graph.shape[0] * graph.shape[1], x, _checked(graph, *x.shape[:2]), out)
    return out


@kernel
def _neighbour_spread(_: int, first: int, end: int, x: np.ndarray, graph: np.ndarray, out: np.ndarray) -> None:
    for cloud in range(first, end):
        out[cloud].fill(0)
        for point in range(graph.shape[1]):
            for channel in range(0, x.shape[2], WIDTH):
                value = load(x, (cloud, point, channel))
                for slot in range(graph.shape[2]):
                    at = (cloud, graph[cloud, point, slot], channel)
                    store(out, at, load(out, at) + value)


def neighbour_spread(x: Tensor, graph: Tensor, num_points: int) -> Tensor:
    if x.shape[2] < 4:  # Masked stores to neighbouring rows stall on each other.
        padded = torch.nn.functional.pad(x, (0, WIDTH - x.shape[2]))
        return neighbour_spread(padded, graph, num_points)[..., : x.shape[2]]
    out = x.new_empty(len(x), num_points, x.shape[2])
    _neighbour_spread(len(x), x, graph, out)
    return out


@kernel
def _edge_max(
    _: int,
    first: int,
    end: int,
    uv: np.ndarray,
    graph: np.ndarray,
    slope: float,
    out: np.ndarray,
    slots: np.ndarray,
) -> None:
    num_points, channels = out.shape[1:]
    u = scratch(num_points, np.float32)  # One panel at a time stays in the cache.
    for task in range(first, end):
        cloud, panel = divmod(task, -(-channels // WIDTH))
        channel = panel * WIDTH
        for point in range(num_points):
            store(u, (point, 0), load(uv, (cloud, point, 0, channel)))
        for point in range(num_points):
            best, winner = load_whole(u, (graph[cloud, point, 0], 0)), splat(0)
            for slot in range(1, graph.shape[2]):
                value = load_whole(u, (graph[cloud, point, slot], 0))
                winner = where(value > best, splat(slot), winner)
                best = where(value > best, value, best)
            best = best + load(uv, (cloud, point, 1, channel))
            store(out, (cloud, point, channel), where(best > splat(0), best, best * splat(slope)))
            store(slots, (cloud, point, channel), winner)


def edge_max(uv: Tensor, graph: Tensor, slope: float) -> tuple[Tensor, Tensor]:
    out = uv.new_empty(*uv.shape[:2], uv.shape[2] // 2)
    slots = torch.empty_like(out, dtype=torch.int16)
    graph = _checked(graph.expand(*uv.shape[:2], -1), *uv.shape[:2])
    _edge_max(len(uv) * panel_count(out.shape[2]), uv.unflatten(2, (2, -1)), graph, float(slope), out, slots)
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
    num_points, channels = grad.shape[1:]
    grad_u = scratch(num_points, np.float32)
    for cloud in range(first, end):
        for channel in range(0, channels, WIDTH):
            grad_u.fill(0)
            for point in range(num_points):
                at = (cloud, point, channel)
                value = load(grad, at)
                value = where(load(out, at) > splat(0), value, value * splat(slope))
                store(grad_uv, (cloud, point, 1, channel), value)
                for lane in range(min(WIDTH, channels - channel)):
                    column = np.uint64(channel + lane)
                    winner = np.uint64(graph[cloud, point, np.uint16(slots[cloud, point, column])])
                    grad_u[winner, lane] += grad_uv[cloud, point, 1, column]
            for point in range(num_points):
                store(grad_uv, (cloud, point, 0, channel), load(grad_u, (point, 0)))


def edge_max_backward(grad: Tensor, out: Tensor, slots: Tensor, graph: Tensor, slope: float) -> Tensor:
    grad_uv = grad.new_empty(*grad.shape[:2], 2, grad.shape[2])
    _edge_max_backward(len(grad), grad, out, slots, graph, float(slope), grad_uv)
    return grad_uv.flatten(2)
