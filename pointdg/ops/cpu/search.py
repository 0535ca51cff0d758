"""Nearest neighbours, with the product and the selection fused, and farthest points."""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel
from pointdg.ops.cpu.tiles import TILE_ROWS, multiply_tile, operand, panel_count, rounded, scratch
from pointdg.ops.cpu.vectors import WIDTH, bits, load_repeated, load_whole, splat, store, where


@inlined
def _kth_largest(values: np.ndarray, count: int, best: np.ndarray) -> Any:
    """In each lane, the len(best)-th largest of the first `count` rows, by insertion without branches."""
    for rank in range(len(best)):
        store(best, (rank, 0), splat(-np.inf))
    for row in range(count):
        value = load_whole(values, (row, 0))
        for rank in range(min(row + 1, len(best))):
            held = load_whole(best, (rank, 0))
            store(best, (rank, 0), where(value > held, value, held))
            value = where(held > value, value, held)
    return load_whole(best, (len(best) - 1, 0))


@inlined
def _lower_bound(scores: np.ndarray, groups: np.ndarray, best: np.ndarray) -> Any:
    """The k-th largest of the groups' maxima: k scores reach it, and seldom many more."""
    for group in range(len(groups)):
        top = splat(-np.inf)
        for row in range(group, len(scores), len(groups)):
            value = load_whole(scores, (row, 0))
            top = where(value > top, value, top)
        store(groups, (group, 0), top)
    return _kth_largest(groups, len(groups), best)


@inlined
def _shortlist(scores: np.ndarray, bound: Any, points: np.ndarray, counts: np.ndarray) -> int:
    """Move each lane's scores that reach the bound to its first rows, and note their points."""
    counts[:] = 0
    for row in range(len(scores)):
        lanes = bits(load_whole(scores, (row, 0)) >= bound)
        while lanes:
            hit = np.uint64(trailing_zeros(lanes))
            lanes &= lanes - 1
            place = counts[hit]
            scores[place, hit] = scores[row, hit]
            points[place, hit] = row
            counts[hit] = place + 1
    longest = int(counts.max())
    for lane in range(WIDTH):
        for row in range(np.int64(counts[lane]), np.int64(longest)):
            scores[row, lane] = -np.inf
    return longest


@kernel
def _nearest(
    _: int,
    first: int,
    end: int,
    queries: np.ndarray,
    points: np.ndarray,
    half_norms: np.ndarray,
    graph: np.ndarray,
) -> None:
    num_queries, k = graph.shape[1:]
    num_points, depth = points.shape[1:]
    blocks = -(-num_queries // WIDTH)
    panel = scratch(depth, queries.dtype)
    scores, listed = scratch(num_points, np.float32), scratch(num_points, np.int32)
    groups, best = scratch(min(num_points, 3 * k + 1), np.float32), scratch(k, np.float32)
    counts, chosen = np.empty(WIDTH, np.uint32), np.empty(k + 1, np.int64)
    for task in range(first, end):
        cloud, start = task // blocks, task % blocks * WIDTH
        for lane in range(WIDTH):
            query = min(start + lane, num_queries - 1)
            for channel in range(depth):
                panel[channel, lane] = queries[cloud, query, channel]
        candidates = points[cloud]
        for row in range(0, num_points, TILE_ROWS):
            tile = multiply_tile(candidates, row, panel)
            for offset in range(TILE_ROWS):
                if row + offset < num_points:
                    score = tile[offset] - load_repeated(half_norms, (cloud, row + offset))
                    store(scores, (row + offset, 0), score)
        longest = _shortlist(scores, _lower_bound(scores, groups, best), listed, counts)
        _kth_largest(scores, longest, best)
        for lane in range(min(WIDTH, num_queries - start)):
            cut, found = best[k - 1, lane], 0
            for row in range(np.int64(counts[lane])):
                chosen[found] = listed[row, lane]
                found += scores[row, lane] > cut
            for row in range(np.int64(counts[lane])):
                chosen[found] = listed[row, lane]
                found += (scores[row, lane] == cut) & (found < k)
            for slot in range(k):  # NaN features leave too few, and the graph must stay in bounds.
                graph[cloud, start + lane, slot] = chosen[slot] if slot < found else 0


def nearest(queries: Tensor, points: Tensor, k: int, dtype: torch.dtype) -> Tensor:
    graph = torch.empty(*queries.shape[:2], k, dtype=torch.int64)
    queries, points = rounded(queries, dtype), rounded(points, dtype)
    half_norms = torch.linalg.vector_norm(points, dim=-1, dtype=torch.float32).square_().div_(2)
    _nearest(len(graph) * panel_count(graph.shape[1]), operand(queries), operand(points), half_norms, graph)
    return graph


@kernel
def _farthest(_: int, first: int, end: int, coordinates: np.ndarray, chosen: np.ndarray) -> None:
    distances = np.empty(coordinates.shape[2], np.float32)
    for cloud in range(first, end):
        x, y, z = coordinates[cloud, 0], coordinates[cloud, 1], coordinates[cloud, 2]
        distances[:] = np.inf
        for step in range(1, chosen.shape[1]):
            newest = chosen[cloud, step - 1]
            x0, y0, z0 = x[newest], y[newest], z[newest]
            for point in range(len(distances)):
                distance = (x[point] - x0) ** 2 + (y[point] - y0) ** 2 + (z[point] - z0) ** 2
                distances[point] = min(distances[point], distance)
            winner, largest = 0, distances[0]
            for point in range(len(distances)):
                if distances[point] > largest:
                    winner, largest = point, distances[point]
            chosen[cloud, step] = winner


def farthest(points: Tensor, count: int, first: Tensor) -> Tensor:
    chosen = first[:, None].repeat(1, count)
    _farthest(len(points), points.mT, chosen)
    return chosen
