"""Rows rounded to small integers, with the length of what the rounding lost.

A search needs few of its products exactly. Integers multiply two or four times as fast as floats, and the lost
lengths bound how wrong each product is. Whatever those bounds can't rule out is multiplied again in float32, so the
result is float32's. Without such products the rows stay floats, and lose nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from pointdg.ops.cpu.launch import inlined
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.tiles import blocks, empty_operand, scratch
from pointdg.ops.cpu.vectors import lane_max, lane_sum, load, load_repeated, load_whole, rint, splat, store, where
from pointdg.ops.cpu.words import FLOATS, HAS_BYTE_PRODUCTS, INTEGERS, INTEGERS_PER_WORD, per_word, store_words

_FEW_CHANNELS = 16
_BYTE_SHIFT = 128 * HAS_BYTE_PRODUCTS


class Rounded(NamedTuple):
    """Row i is scales[i] * codes[i], give or take a vector of length errors[i]. The rest pad to whole vectors."""

    codes: np.ndarray
    scales: np.ndarray
    errors: np.ndarray
    lengths: np.ndarray
    excess: np.ndarray  # What shifting the other operand to unsigned bytes adds to a product with these codes.


def screening_kind(channels: int) -> np.ndarray:
    return INTEGERS if INTEGERS_PER_WORD > 1 and channels > _FEW_CHANNELS else FLOATS


@inlined
def empty_rounded(rows: int, channels: int, kind: np.ndarray) -> Rounded:
    facts = scratch(4 * blocks(rows, WIDTH), np.float32).reshape(4, -1)
    facts.fill(0)
    return Rounded(empty_operand(rows, channels, kind), facts[0], facts[1], facts[2], facts[3])


@inlined
def find_centre(x: np.ndarray, kind: np.ndarray, centre: np.ndarray) -> None:
    """Integers lose less about the rows' mean. Floats stay about zero, where far outliers can't cost them digits."""
    share = splat(1 / len(x) if per_word(kind) > 1 else 0)  # Zero times NaN is NaN, so a bad value still shows.
    for channel in range(0, x.shape[1], WIDTH):
        store(centre, (channel,), splat(0))
    for start in range(0, len(x), 8):
        for channel in range(0, x.shape[1], WIDTH):
            total = splat(0)
            for row in range(start, min(start + 8, len(x))):
                total = total + load(x, (row, channel))
            store(centre, (channel,), load(centre, (channel,)) + total * share)


@inlined
def round_rows(x: np.ndarray, centre: np.ndarray, out: Rounded, left: bool) -> None:
    """Round x less centre, as the left operand of `multiply_tile` or for its panels."""
    rounds = per_word(out.codes) > 1
    # A row's sum of products must fit in 32 bits.
    largest = np.float32(127 if HAS_BYTE_PRODUCTS else int((2e9 / x.shape[1]) ** 0.5))
    for row in range(len(x)):
        top = splat(0)
        for channel in range(0, x.shape[1] * rounds, WIDTH):
            value = load(x, (row, channel)) - load(centre, (channel,))
            size = where(value > splat(0), value, splat(0) - value)
            top = where(size > top, size, top)
        out.scales[row] = max(lane_max(top), np.float32(1e-30)) / largest if rounds else 1
    for row in range(len(x)):
        scale = out.scales[row]
        inverse, lost, kept, total = splat(np.float32(1) / scale), splat(0), splat(0), splat(0)
        for channel in range(0, x.shape[1], WIDTH):
            value = (load(x, (row, channel)) - load(centre, (channel,))) * inverse
            code = rint(value) if rounds else value
            lost, kept, total = lost + (value - code) * (value - code), kept + code * code, total + code
            shifted = code + splat(_BYTE_SHIFT) if rounds and left else code
            store_words(out.codes, (row, channel // per_word(out.codes)), shifted)
        out.errors[row] = scale * np.sqrt(lane_sum(lost)) if rounds else 0
        out.lengths[row] = scale * np.sqrt(lane_sum(kept))
        out.excess[row] = _BYTE_SHIFT * lane_sum(total) if rounds and not left else 0


@inlined
def rounded_products(sums: Any, left: Rounded, row: int, right: Rounded, start: int) -> Any:
    """From a row of `multiply_tile`: the products of a rounded left row with the right rows from `start` on."""
    if per_word(left.codes) == 1:
        return sums
    scales = load_repeated(left.scales, (row,)) * load_whole(right.scales, (start,))
    return (sums - load_whole(right.excess, (start,))) * scales
