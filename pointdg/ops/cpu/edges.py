"""Sums and maxima over the rows of a graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.vectors import load, splat, store, where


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
    out = empty_floats(*graph.shape[:2], x.shape[2])
    _neighbour_sum(graph.shape[0] * graph.shape[1], x, graph, out)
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
    out = empty_floats(len(x), num_points, x.shape[2])
    _neighbour_spread(len(x), x, graph, out)
    return out


@inlined
def max_over_neighbours(x: np.ndarray, channel: int, graph: np.ndarray, cloud: int, row: int) -> tuple[Any, Any]:
    """From a cloud's x (N, C): a vector of maxima over one row of the graph, and their columns in it."""
    best, winner, number = load(x, (graph[cloud, row, 0], channel)), splat(0), splat(0)
    for slot in range(1, graph.shape[2]):
        value, number = load(x, (graph[cloud, row, slot], channel)), number + splat(1)
        winner = where(value > best, number, winner)
        best = where(value > best, value, best)
    return best, winner


@kernel
def _neighbour_argmax(_: int, first: int, end: int, x: np.ndarray, graph: np.ndarray, slots: np.ndarray) -> None:
    for task in range(first, end):
        cloud, row = divmod(task, graph.shape[1])
        for channel in range(0, x.shape[2], WIDTH):
            store(slots, (cloud, row, channel), max_over_neighbours(x[cloud], channel, graph, cloud, row)[1])


def neighbour_argmax(x: Tensor, graph: Tensor) -> Tensor:
    slots = torch.empty(*graph.shape[:2], x.shape[2], dtype=torch.int32)
    _neighbour_argmax(graph.shape[0] * graph.shape[1], x, graph, slots)
    return graph.gather(2, slots.long())
