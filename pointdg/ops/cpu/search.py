"""Nearest neighbours, with the product and the selection fused, and farthest points.

Rounding two rows moves their distance d by at most the sum of their errors e. For any t > 0 the true square then
lies between (1 - t)(d^2 - s) and (1 + t)(d^2 + s), where s adds up a slack of 2 e^2 / t for each of the two rows.
"""

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.screening import empty_rounded, find_centre, round_rows, rounded_products, screening_kind
from pointdg.ops.cpu.tiles import TILE_ROWS, as_panels, blocks, multiply_tile, scratch
from pointdg.ops.cpu.vectors import bits, lane_count, lane_max, lane_sum, load, load_repeated, load_whole, splat, where
from pointdg.ops.cpu.words import HAS_BYTE_PRODUCTS, per_word, store_words

# The t above. It is tightest where it equals error over distance.
_TOLERANCE = 0.02 if HAS_BYTE_PRODUCTS else 0.002
_UNROLLED = 8


@inlined
def _kth_smallest(values: np.ndarray, start: int, end: int, k: int) -> float:
    """Of values[start:end], after which infinities fill the last vector."""
    kth = splat(-np.inf)
    for lanes in range(start, end, WIDTH):
        own, even, odd = load_whole(values, (lanes,)), splat(0), splat(0)
        for other in range(start, end, 2):  # Two counts of smaller values, so that neither waits for the other.
            even = where(own > load_repeated(values, (other,)), even + splat(1), even)
            odd = where(own > load_repeated(values, (other + 1,)), odd + splat(1), odd)
        kth = where(splat(k) > even + odd, where(own > kth, own, kth), kth)
    return lane_max(kth)


@inlined
def _bound_kth(scores: np.ndarray, query: int, k: int, minima: np.ndarray) -> float:
    """The k-th smallest of the groups' minima: k scores are within it, and seldom many more."""
    num_groups = len(minima) // WIDTH
    for group in range(num_groups):
        least, panel = splat(np.inf), group
        while panel < scores.shape[1]:
            score = load_whole(scores, (query, panel, 0))
            least = where(least > score, score, least)
            panel += num_groups
        store_words(minima, (group * WIDTH,), least)
    return -lane_max(splat(0) - least) if k == 1 else _kth_smallest(minima, 0, len(minima), k)


@inlined
def _shortlist(
    scores: np.ndarray, query: int, slacks: np.ndarray, limit: float, marked: np.ndarray, listed: np.ndarray
) -> int:
    """List the points whose scores less twice their slacks are within the limit."""
    panels = 0
    for panel in range(len(slacks)):
        lanes = bits(splat(limit) >= load_whole(scores, (query, panel, 0)) - splat(2) * load_whole(slacks, (panel, 0)))
        marked[np.uint64(panels), 0], marked[np.uint64(panels), 1] = panel * WIDTH, lanes
        panels += lanes != 0
    count = 0
    for entry in range(panels):
        start, lanes = marked[entry, 0], marked[entry, 1]
        while lanes:
            for _ in range(_UNROLLED):  # Writing too many costs less than a mispredicted branch.
                listed[np.uint64(count)] = start + trailing_zeros(lanes)
                count += lanes != 0
                lanes &= lanes - 1
    return count


@inlined
def _square_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = splat(0)
    for channel in range(0, a.shape[1], WIDTH):
        gap = load(a, (i, channel)) - load(b, (j, channel))
        total = total + gap * gap
    return lane_sum(total)


@inlined
def _keep_nearest(listed: np.ndarray, distances: np.ndarray, count: int, k: int, at_once: int) -> None:
    """Move the k nearest to the front. Ranking is quadratic, so a long list is cut down piece by piece."""
    while count > k:
        start = max(0, count - at_once)
        store_words(distances, (count,), splat(np.inf))
        cut, ties = _kth_smallest(distances, start, count, k), k
        for lanes in range(start, count, WIDTH):
            ties -= lane_count(splat(cut) > load_whole(distances, (lanes,)))
        kept = np.uint64(start)
        for entry in range(np.uint64(start), np.uint64(count)):
            distance = distances[entry]
            listed[kept], distances[kept] = listed[entry], distance
            kept += np.uint64((distance < cut) | (distance == cut) & (ties > 0))
            ties -= distance == cut
        count = start + k


@kernel
def _nearest(
    _: int, first: int, end: int, queries: np.ndarray, points: np.ndarray, kind: np.ndarray, graph: np.ndarray
) -> None:
    num_queries, k = graph.shape[1:]
    num_points, channels = points.shape[1:]
    num_panels, rounds = blocks(num_points, WIDTH), per_word(kind) > 1
    centre = np.empty(channels, np.float32)
    asking, known = empty_rounded(TILE_ROWS, channels, kind), empty_rounded(num_points, channels, kind)
    panels = as_panels(known.codes[:1], channels)
    bases, slacks = scratch(num_panels, np.float32), scratch(num_panels, np.float32)
    # A score is the rounded squared distance plus the point's slack, less the query's squared length.
    scores = scratch(TILE_ROWS * num_panels, np.float32).reshape(TILE_ROWS, num_panels, WIDTH)
    minima, limits = scratch(blocks(3 * k, WIDTH), np.float32).ravel(), np.empty(TILE_ROWS, np.float32)
    marked = np.empty((num_panels, 2), np.int64)
    listed, distances = np.empty(num_points + 1, np.uint32), np.empty(num_points + WIDTH, np.float32)
    for task in range(first, end):
        cloud, tile_number = divmod(task, blocks(num_queries, TILE_ROWS))
        if task == first or tile_number == 0:
            find_centre(points[cloud], kind, centre)
            round_rows(points[cloud], centre, known, False)
            panels = as_panels(known.codes, channels)
            for point in range(num_panels * WIDTH):
                at = point // WIDTH, point % WIDTH
                slacks[at] = 2 / _TOLERANCE * known.errors[point] ** 2
                bases[at] = known.lengths[point] ** 2 + slacks[at] if point < num_points else np.nan
        start = tile_number * TILE_ROWS
        asked, candidates = queries[cloud, start : start + TILE_ROWS], points[cloud]
        round_rows(asked, centre, asking, True)
        for panel in range(num_panels):
            tile = multiply_tile(asking.codes, 0, panels[panel])
            for query in range(TILE_ROWS):
                product = rounded_products(tile[query], asking, query, known, panel * WIDTH)
                store_words(scores, (query, panel, 0), load_whole(bases, (panel, 0)) - splat(2) * product)
        for query in range(len(asked)):
            limits[query] = _bound_kth(scores, query, k, minima)
            if rounds:
                slack = 2 / _TOLERANCE * asking.errors[query] ** 2
                kth = max(limits[query] + asking.lengths[query] ** 2 + slack, 0)
                limits[query] += 2 * slack + kth * (2 * _TOLERANCE / (1 - _TOLERANCE))
        for query in range(len(asked)):
            count = _shortlist(scores, query, slacks, limits[query], marked, listed)
            for entry in range(count):
                point = int(listed[entry])
                if rounds:
                    distances[entry] = _square_distance(asked, query, candidates, point)
                else:
                    distances[entry] = scores[query, point // WIDTH, point % WIDTH]
            _keep_nearest(listed, distances, count, k, len(minima))
            for slot in range(k):  # NaN features leave too few, and the graph must stay in bounds.
                graph[cloud, start + query, slot] = listed[slot] if slot < count else 0


def nearest(queries: Tensor, points: Tensor, k: int, dtype: torch.dtype) -> Tensor:
    graph = torch.empty(*queries.shape[:2], k, dtype=torch.int64)
    _nearest(len(graph) * blocks(graph.shape[1], TILE_ROWS), queries, points, screening_kind(points.shape[2]), graph)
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
