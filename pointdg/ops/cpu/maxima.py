"""A product fused with the max over points, and its sparse backward pass.

Outputs are taken a panel at a time. A place is a point and a lane of the panel, as point * WIDTH + lane.
"""

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel, worker_count
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.screening import Rounded, empty_rounded, find_centre, round_rows, rounded_products, screening_kind
from pointdg.ops.cpu.tiles import TILE_ROWS, as_panels, blocks, multiply_tile, scratch
from pointdg.ops.cpu.vectors import bits, lane_sum, load, load_repeated, load_whole, splat, store, where


@inlined
def _list_members(parts: np.ndarray, members: np.ndarray, sizes: np.ndarray) -> None:
    for part in range(len(parts)):
        count = 0
        for point in range(parts.shape[1]):
            members[part, count] = point
            count += parts[part, point]
        sizes[part] = count


@inlined
def _dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    total = splat(0)
    for channel in range(0, a.shape[1], WIDTH):
        total = total + load(a, (i, channel)) * load(b, (j, channel))
    return lane_sum(total)


@inlined
def _find_ceilings(points: Rounded, outputs: Rounded, panel: np.ndarray, start: int, ceilings: np.ndarray) -> None:
    """What each point's product with each output of the panel can be at most."""
    for row in range(0, len(ceilings), TILE_ROWS):
        tile = multiply_tile(points.codes, row, panel)
        errors = load_whole(outputs.errors, (start,))
        lengths = load_whole(outputs.lengths, (start,)) + errors
        for offset in range(TILE_ROWS):
            point = min(row + offset, len(ceilings) - 1)
            doubt = load_repeated(points.errors, (point,)) * lengths + load_repeated(points.lengths, (point,)) * errors
            store(ceilings, (point, 0), rounded_products(tile[offset], points, point, outputs, start) + doubt)


@inlined
def _list_favourites(
    ceilings: np.ndarray, members: np.ndarray, sizes: np.ndarray, lanes: int, winners: np.ndarray, listed: np.ndarray
) -> int:
    """List the places of each part's highest ceilings, once each, and take them out of the running."""
    for part in range(len(members)):
        top, winner = splat(-np.inf), splat(members[part, 0])
        for member in range(sizes[part]):
            point = members[part, member]
            value = load_whole(ceilings, (point, 0))
            winner = where(value > top, splat(point), winner)
            top = where(value > top, value, top)
        store(winners, (part, 0), winner)
    count = 0
    for part in range(len(members)):
        for lane in range(lanes):
            point = np.uint32(winners[part, lane])
            listed[count] = point * WIDTH + lane
            count += ceilings[point, lane] != -np.inf
            ceilings[point, lane] = -np.inf
    return count


@inlined
def _list_rivals(
    ceilings: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    best: np.ndarray,
    marks: np.ndarray,
    listed: np.ndarray,
) -> int:
    """List the places whose ceilings are above the best of one of their parts."""
    marks.fill(0)
    for part in range(len(members)):
        top = load_whole(best, (part, 0))
        for member in range(sizes[part]):
            point = members[part, member]
            marks[point] |= bits(load_whole(ceilings, (point, 0)) > top)
    count = 0
    for point in range(len(marks)):
        lanes = marks[point]
        while lanes:
            listed[count] = point * WIDTH + trailing_zeros(lanes)
            count += 1
            lanes &= lanes - 1
    return count


@inlined
def _keep_best(listed: np.ndarray, exact: np.ndarray, parts: np.ndarray, best: np.ndarray, winners: np.ndarray) -> None:
    for part in range(len(parts)):
        for entry in range(len(listed)):
            point, lane = divmod(int(listed[entry]), WIDTH)
            wins = parts[part, point] & (exact[entry] > best[part, lane])
            winners[part, lane] += wins * (point - winners[part, lane])
            best[part, lane] = exact[entry] if wins else best[part, lane]


@kernel
def _product_max(
    _: int,
    first: int,
    end: int,
    x: np.ndarray,
    weight: np.ndarray,
    parts: np.ndarray,
    kind: np.ndarray,
    values: np.ndarray,
    winners: np.ndarray,
) -> None:
    num_parts, num_points = parts.shape[1:]
    channels = x.shape[2]
    centre = np.zeros((1, channels), np.float32)
    points, outputs = empty_rounded(num_points, channels, kind), empty_rounded(len(weight), channels, kind)
    round_rows(weight, centre[0], outputs, False)
    panels = as_panels(outputs.codes, channels)
    members, sizes = np.zeros((num_parts, num_points), np.uint32), np.empty(num_parts, np.int64)
    ceilings, marks = scratch(num_points, np.float32), np.empty(num_points, np.int64)
    listed, exact = np.empty(num_points * WIDTH + 1, np.uint32), np.empty(num_points * WIDTH, np.float32)
    best, best_points = scratch(num_parts, np.float32), scratch(num_parts, np.int32)
    at_centre = np.zeros(WIDTH, np.float32)
    for task in range(first, end):
        cloud, panel = divmod(task, len(panels))
        rows, start = x[cloud], panel * WIDTH
        lanes = min(WIDTH, len(weight) - start)
        if task == first or panel == 0:
            _list_members(parts[cloud], members, sizes)
            find_centre(rows, kind, centre[0])
            round_rows(rows, centre[0], points, True)
        _find_ceilings(points, outputs, panels[panel], start, ceilings)
        best.fill(np.inf)  # So that lanes past the last output have no rivals.
        for lane in range(lanes):
            at_centre[lane] = _dot(centre, 0, weight, start + lane)
            for part in range(num_parts):
                best[part, lane] = -np.inf
        for rivals in range(2):
            if rivals:
                count = _list_rivals(ceilings, members, sizes, best, marks, listed)
            else:
                count = _list_favourites(ceilings, members, sizes, lanes, best_points, listed)
            for entry in range(count):
                point, lane = divmod(int(listed[entry]), WIDTH)
                exact[entry] = _dot(rows, point, weight, start + lane) - at_centre[lane]
            _keep_best(listed[:count], exact, parts[cloud], best, best_points)
        for part in range(num_parts):
            for lane in range(lanes):
                values[cloud, part, start + lane] = best[part, lane] + at_centre[lane]
                winners[cloud, part, start + lane] = best_points[part, lane]


def product_max(x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    parts = (torch.ones(1, 1, 1, dtype=torch.bool) if parts is None else parts).expand(len(x), -1, x.shape[1])
    values = x.new_empty(len(x), parts.shape[1], len(weight))
    winners = torch.empty_like(values, dtype=torch.int64)
    _product_max(len(x) * blocks(len(weight), WIDTH), x, weight, parts, screening_kind(x.shape[2]), values, winners)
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
    # Overlapping parts share most of their winners, and each is visited once.
    shares, distinct = np.zeros(x.shape[1], np.float32), np.empty(grad.shape[1] + 1, np.int64)
    last_seen = np.full(x.shape[1], -1)
    for cloud in range(first, end):
        grad_x[cloud].fill(0)
        for output in range(len(weight)):
            count, visit = 0, cloud * len(weight) + output
            for part in range(grad.shape[1]):
                point = distinct[count] = winners[cloud, part, output]
                shares[point] += grad[cloud, part, output]
                count += last_seen[point] != visit
                last_seen[point] = visit
            for channel in range(0, x.shape[2], WIDTH):
                row, total = load(weight, (output, channel)), load(grad_weights, (worker, output, channel))
                for entry in range(count):
                    share, at = splat(shares[distinct[entry]]), (cloud, distinct[entry], channel)
                    total = total + share * load(x, at)
                    store(grad_x, at, load(grad_x, at) + share * row)
                store(grad_weights, (worker, output, channel), total)
            for part in range(grad.shape[1]):
                shares[winners[cloud, part, output]] = 0


def product_max_backward(grad: Tensor, x: Tensor, weight: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    grad_x, grad_weights = empty_floats(*x.shape), weight.new_zeros(worker_count(len(x)), *weight.shape)
    _product_max_backward(len(x), grad, x, weight, winners, grad_x, grad_weights)
    return grad_x, grad_weights.sum(0)
