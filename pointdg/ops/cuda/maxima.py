"""A product fused with the max over points, and its sparse backward pass.

Each program multiplies one tile and offers its winners by an atomic max on a 64-bit key: the value above, the
negated point below. So a single cloud fills the card, and the result does not depend on the programs' order.
"""

# Triton reads annotations as instructions, so its tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointdg.ops.cuda.launch import block_count, kernel, packed, split_program
from pointdg.ops.cuda.tiles import multiply_tile, tile_constants


@triton.jit
def _ordered(bits):
    """Turns the bits of floats into integers in the same order, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@triton.jit
def _offer(keys, ranks, point, real):
    top = tl.max(ranks, 1)
    winner = tl.min(tl.where(ranks == top[:, None], point[None, :], 0x7FFFFFFF), 1)
    tl.atomic_max(keys, (top.to(tl.int64) << 32) | (0x7FFFFFFF - winner).to(tl.int64), real, sem="relaxed")


@kernel
def _product_max(
    x,
    weight,
    parts,
    keys,
    num_points: tl.int32,
    num_outputs: tl.int32,
    num_parts: tl.int32,
    OUTPUTS: tl.constexpr,
    POINTS: tl.constexpr,
    DEPTH: tl.constexpr,
    STEP: tl.constexpr,
    PRECISION: tl.constexpr,
):
    rest, output = split_program(tl.program_id(0), num_outputs, OUTPUTS)
    cloud, point = split_program(rest, num_points, POINTS)
    # Past the end the last point repeats, which changes no maximum.
    cloud, point = cloud.to(tl.int64), tl.minimum(point, num_points - 1)
    weight_rows = weight + tl.minimum(output, num_outputs - 1).to(tl.int64) * DEPTH
    products = multiply_tile(weight_rows, x + (cloud * num_points + point) * DEPTH, DEPTH, STEP, PRECISION)
    # NaN wins, as in torch.
    ranks = tl.where(products == products, _ordered(products.to(tl.int32, bitcast=True)), 0x7FFFFFFF)
    if parts is None:
        _offer(keys + cloud * num_outputs + output, ranks, point, output < num_outputs)
    else:
        lowest = _ordered(tl.full((1, 1), -float("inf"), tl.float32).to(tl.int32, bitcast=True))
        for part in range(num_parts):
            row = cloud * num_parts + part
            member = tl.load(parts + row * num_points + point) != 0
            members_ranks = tl.where(member[None, :], ranks, lowest)
            _offer(keys + row * num_outputs + output, members_ranks, point, output < num_outputs)


@kernel
def _unpack(keys, values, num_outputs: tl.int32, OUTPUTS: tl.constexpr):
    """Leaves the winning points in `keys`."""
    row, output = split_program(tl.program_id(0), num_outputs, OUTPUTS)
    at, real = row.to(tl.int64) * num_outputs + output, output < num_outputs
    key = tl.load(keys + at, real, 0)
    tl.store(values + at, _ordered((key >> 32).to(tl.int32)).to(tl.float32, bitcast=True), real)
    tl.store(keys + at, 0x7FFFFFFF - (key & 0x7FFFFFFF), real)


def product_max(x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    (batch, num_points, depth), num_outputs = x.shape, len(weight)
    num_parts = 1 if parts is None else parts.shape[1]
    parts = None if parts is None else packed(parts, torch.bool).view(torch.uint8)
    keys = x.new_full((batch, num_parts, num_outputs), torch.iinfo(torch.int64).min, dtype=torch.int64)
    values = torch.empty_like(keys, dtype=torch.float32)
    outputs, points = 128, 64
    _product_max(
        batch * block_count(num_points, points) * block_count(num_outputs, outputs),
        *(packed(x, dtype), packed(weight, dtype), parts, keys, num_points, num_outputs, num_parts),
        OUTPUTS=outputs,
        POINTS=points,
        **tile_constants(depth, dtype, step_bytes=128),
        num_warps=8,
        num_stages=3,
    )
    _unpack(batch * num_parts * block_count(num_outputs, 256), keys, values, num_outputs, OUTPUTS=256)
    return values, keys


@kernel
def _product_max_backward(
    grad,
    x,
    weight,
    winners,
    grad_x,
    grad_weight,
    num_points: tl.int32,
    num_outputs: tl.int32,
    num_parts: tl.int32,
    num_rows: tl.int32,
    depth: tl.int32,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """A row is one part of one cloud. Each program takes a tile of the weight through a few rows."""
    rest, channel = split_program(tl.program_id(0), depth, COLUMNS)
    group, output = split_program(rest, num_outputs, OUTPUTS)
    output, channel = output[:, None].to(tl.int64), channel[None, :]
    real = (output < num_outputs) & (channel < depth)
    weights = tl.load(weight + output * depth + channel, real, 0.0)
    total = tl.zeros((OUTPUTS, COLUMNS), tl.float32)
    for row in range(group * ROWS, tl.minimum(group * ROWS + ROWS, num_rows)):
        entry = tl.cast(row, tl.int64) * num_outputs + output
        scale = tl.load(grad + entry, output < num_outputs, 0.0)
        winner = tl.load(winners + entry, output < num_outputs, 0)
        at = (tl.cast(row // num_parts, tl.int64) * num_points + winner) * depth + channel
        inside = real & (winner >= 0) & (winner < num_points)
        total += scale * tl.load(x + at, inside, float("nan"))
        tl.atomic_add(grad_x + at, scale * weights, inside, sem="relaxed")
    tl.atomic_add(grad_weight + output * depth + channel, total, real, sem="relaxed")


def product_max_backward(grad: Tensor, x: Tensor, weight: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    grad, x, weight, winners = packed(grad), packed(x), packed(weight), packed(winners, torch.int64)
    (batch, num_parts, num_outputs), (_, num_points, depth) = grad.shape, x.shape
    grad_x, grad_weight = x.new_zeros(x.shape), weight.new_zeros(weight.shape)
    num_rows, rows, outputs, columns = batch * num_parts, 8, 16, 64
    _product_max_backward(
        block_count(num_rows, rows) * block_count(num_outputs, outputs) * block_count(depth, columns),
        *(grad, x, weight, winners, grad_x, grad_weight, num_points, num_outputs, num_parts, num_rows, depth),
        ROWS=rows,
        OUTPUTS=outputs,
        COLUMNS=columns,
    )
    return grad_x, grad_weight
