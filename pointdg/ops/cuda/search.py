"""Nearest neighbours, with the distances and the selection fused, and farthest points."""

# Triton reads annotations as instructions, so its tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointdg.ops.cuda.launch import block_count, block_size, kernel, packed, split_program
from pointdg.ops.cuda.tiles import multiply_tile, tile_constants

# What fits in one program's registers.
MOST_NEIGHBOURS = 256
_MOST_RESIDENT_POINTS = 8192


@triton.jit
def _keep_best(scores, start, best, chosen):
    """Move each row's highest score into its worst slot, until no row gains. Late tiles take few rounds."""
    columns = tl.arange(0, scores.shape[1])[None, :]
    slots = tl.arange(0, best.shape[1])[None, :]
    gaining = tl.full((), 1, tl.int32)
    while gaining > 0:
        top, column = tl.max(scores, 1, return_indices=True)
        worst, slot = tl.min(best, 1, return_indices=True)
        gains = top > worst
        replaced = gains[:, None] & (slots == slot[:, None])
        best = tl.where(replaced, top[:, None], best)
        chosen = tl.where(replaced, start + column[:, None], chosen)
        scores = tl.where(columns == column[:, None], -float("inf"), scores)
        gaining = tl.max(gains.to(tl.int32), 0)
    return best, chosen


@kernel
def _nearest(
    queries,
    points,
    norms,
    graph,
    num_queries: tl.int32,
    num_points: tl.int32,
    k: tl.int32,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
    SLOTS: tl.constexpr,
    DEPTH: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    cloud, query = split_program(tl.program_id(0), num_queries, QUERIES)
    query_row = cloud.to(tl.int64) * num_queries + tl.minimum(query, num_queries - 1)
    slots = tl.arange(0, SLOTS)[None, :]
    chosen = tl.zeros((QUERIES, SLOTS), tl.int32)
    best = tl.where(chosen + slots < k, -float("inf"), float("inf"))
    for start in range(0, num_points, POINTS):
        point = start + tl.arange(0, POINTS)
        point_row = cloud.to(tl.int64) * num_points + tl.minimum(point, num_points - 1)
        own, other = queries + query_row * DEPTH, points + point_row * DEPTH
        norm = tl.load(norms + point_row)
        scores = multiply_tile(own, other, DEPTH, STEP, PRECISION) - (0.5 * norm * norm)[None, :]
        # Every real point beats an empty slot, NaN too, so the k indices are distinct and in bounds.
        scores = tl.where(scores > -3e38, scores, -3e38)
        scores = tl.where(point[None, :] < num_points, scores, -float("inf"))
        best, chosen = _keep_best(scores, start, best, chosen)
    tl.store(graph + query_row[:, None] * k + slots, chosen, (query[:, None] < num_queries) & (slots < k))


def nearest(queries: Tensor, points: Tensor, k: int, dtype: torch.dtype) -> Tensor:
    batch, num_queries, depth = queries.shape
    queries, points = packed(queries, dtype), packed(points, dtype)
    norms = torch.linalg.vector_norm(points, dim=-1, dtype=torch.float32)
    graph = queries.new_empty(batch, num_queries, k, dtype=torch.int64)
    slots = block_size(k, 2, MOST_NEIGHBOURS)
    rows = block_size(2048 // slots, 16, 64)
    _nearest(
        batch * block_count(num_queries, rows),
        *(queries, points, norms, graph, num_queries, points.shape[1], k),
        QUERIES=rows,
        POINTS=64,
        SLOTS=slots,
        **tile_constants(depth, dtype, step_bytes=64),
        num_stages=3,
    )
    return graph


@triton.jit
def _coordinates(points, point, num_points):
    at, real = points + point.to(tl.int64) * 3, (point >= 0) & (point < num_points)
    return tl.load(at, real, 0.0), tl.load(at + 1, real, 0.0), tl.load(at + 2, real, 0.0)


@triton.jit
def _lowered(distances, dx, dy, dz):
    """NaN never enters, and the negative distances of padding stay."""
    new = dx * dx + dy * dy + dz * dz
    return tl.where(new < distances, new, distances)


@kernel
def _farthest(points, first, overflow, chosen, num_points: tl.int32, count: tl.int32, RESIDENT: tl.constexpr):
    """One program a cloud. The first points stay in registers; the others' distances are in `overflow`."""
    cloud = tl.program_id(0).to(tl.int64)
    points += cloud * num_points * 3
    chosen += cloud * count
    x, y, z = _coordinates(points, tl.arange(0, RESIDENT), num_points)
    distances = tl.where(tl.arange(0, RESIDENT) < num_points, float("inf"), -1.0)
    newest = tl.load(first + cloud).to(tl.int32)
    tl.store(chosen, newest)
    for step in range(1, count):
        x0, y0, z0 = _coordinates(points, newest, num_points)
        distances = _lowered(distances, x - x0, y - y0, z - z0)
        largest, newest = tl.max(distances, 0, return_indices=True)
        if overflow is not None:
            for start in range(RESIDENT, num_points, RESIDENT // 4):
                point = start + tl.arange(0, RESIDENT // 4)
                x1, y1, z1 = _coordinates(points, point, num_points)
                at = overflow + cloud * num_points + point
                stored = _lowered(tl.load(at, point < num_points, -1.0), x1 - x0, y1 - y0, z1 - z0)
                tl.store(at, stored, point < num_points)
                top, winner = tl.max(stored, 0, return_indices=True)
                newest = tl.where(top > largest, start + winner, newest)
                largest = tl.maximum(top, largest)
            tl.debug_barrier()  # The next step may read a distance in another thread than wrote it.
        tl.store(chosen + step, newest)


def size_class(num_points: int) -> int:
    """A point count for which `farthest` runs the same binary as for this one."""
    return block_size(num_points, 256, 2 * _MOST_RESIDENT_POINTS)


def farthest(points: Tensor, count: int, first: Tensor) -> Tensor:
    batch, num_points, _ = points.shape
    points, first = packed(points), packed(first, torch.int64)
    resident = min(size_class(num_points), _MOST_RESIDENT_POINTS)
    overflow = points.new_full((batch, num_points), torch.inf) if num_points > resident else None
    chosen = first.new_empty(batch, count)
    warps = min(resident // 256, 16)
    _farthest(batch, points, first, overflow, chosen, num_points, count, RESIDENT=resident, num_warps=warps)
    return chosen
