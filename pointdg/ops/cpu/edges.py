"""Sums and maxima over the rows of a graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel
from pointdg.ops.cpu.tiles import blocks, panel_count, scratch
from pointdg.ops.cpu.vectors import WIDTH, load, load_whole, splat, store, where


def checked(graph: Tensor, num_clouds: int, num_points: int) -> Tensor:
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
    _neighbour_sum(graph.shape[0] * graph.shape[1], x, checked(graph, *x.shape[:2]), out)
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


@inlined
def max_over_neighbours(
    u: np.ndarray, v: Any, graph: np.ndarray, at: tuple[int, int, int], slope: float, out: np.ndarray, slots: np.ndarray
) -> None:
    """`edge_max` at one (cloud, point, channel), from that panel of the cloud's u and the point's vector v."""
    cloud, point, _ = at
    best, winner, number = load_whole(u, (graph[cloud, point, 0], 0)), splat(0), splat(0)
    for slot in range(1, graph.shape[2]):
        value, number = load_whole(u, (graph[cloud, point, slot], 0)), number + splat(1)
        winner = where(value > best, number, winner)
        best = where(value > best, value, best)
    best = best + v
    store(out, at, where(best > splat(0), best, best * splat(slope)))
    store(slots, at, winner)


@kernel
def _edge_max(
    _: int, first: int, end: int, uv: np.ndarray, graph: np.ndarray, slope: float, out: np.ndarray, slots: np.ndarray
) -> None:
    num_points, channels = out.shape[1:]
    u = scratch(num_points, np.float32)  # One panel at a time stays in the cache.
    for task in range(first, end):
        cloud, panel = divmod(task, blocks(channels, WIDTH))
        for point in range(num_points):
            store(u, (point, 0), load(uv, (cloud, point, 0, panel * WIDTH)))
        for point in range(num_points):
            v = load(uv, (cloud, point, 1, panel * WIDTH))
            max_over_neighbours(u, v, graph, (cloud, point, panel * WIDTH), slope, out, slots)


def edge_max(uv: Tensor, graph: Tensor, slope: float) -> tuple[Tensor, Tensor]:
    out = uv.new_empty(*uv.shape[:2], uv.shape[2] // 2)
    slots = torch.empty_like(out, dtype=torch.int16)
    graph = checked(graph.expand(*uv.shape[:2], -1), *uv.shape[:2])
    _edge_max(len(uv) * panel_count(out.shape[2]), uv.unflatten(2, (2, -1)), graph, float(slope), out, slots)
    return out, slots
