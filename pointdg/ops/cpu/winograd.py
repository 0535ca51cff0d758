"""Winograd's convolution (Lavin and Gray, CVPR 2016): 36 products for 4 x 4 outputs, where the direct one has 144.

A convolution is the transpose of multiplying polynomials, which is done here by their values at six places.
"""

import numpy as np
import torch
from torch import Tensor

from pointdg.ops import convolution
from pointdg.ops.cpu.launch import inlined, kernel
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.tiles import TILE_ROWS, blocks, multiply_tile, scratch
from pointdg.ops.cpu.vectors import load, load_whole, splat, store
from pointdg.ops.cpu.words import store_words

_STEP, _SIDE = 4, 6
assert _SIDE == TILE_ROWS
# This many patches stay in the cache between the three steps.
_PATCHES_AT_ONCE = 256
# With fewer patches than this, transforming the weights costs more than it saves.
_FEW_PATCHES = 48
# Places that keep the rounding small, and then infinity.
_POWERS = np.vstack([np.vander([0, 1, -1, 2, -0.5], _SIDE, increasing=True), np.eye(_SIDE)[-1]])


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([_POWERS[:-1, :terms], np.eye(terms)[-1]]).astype(np.float32)


_INPUTS, _OUTPUTS = np.linalg.inv(_POWERS).T.astype(np.float32, order="C"), _evaluation(_STEP)
_WEIGHTS = torch.from_numpy(np.kron(_evaluation(3), _evaluation(3)))


@inlined
def _transform(matrix: np.ndarray, patch: np.ndarray, between: np.ndarray) -> None:
    """A patch (_SIDE², WIDTH) becomes matrix @ patch @ matrix.T, in its top left corner."""
    rows, terms = matrix.shape
    for source, target, count in ((patch, between, terms), (between, patch, rows)):
        for line in range(count):
            tile = multiply_tile(matrix, 0, source[line * _SIDE : line * _SIDE + terms])
            for row in range(_SIDE):
                store_words(target, (row * _SIDE + line, 0), tile[row])


@kernel
def _to_patches(_: int, first: int, end: int, maps: np.ndarray, matrix: np.ndarray, patches: np.ndarray) -> None:
    height, width, channels = maps.shape[1:]
    side, patch, between = matrix.shape[1], scratch(_SIDE**2, np.float32), scratch(_SIDE**2, np.float32)
    for task in range(first, end):
        strip, across = divmod(task, blocks(width, _STEP))
        image, down = divmod(strip, blocks(height, _STEP))
        top, left = down * _STEP - (side - _STEP) // 2, across * _STEP - (side - _STEP) // 2
        for channel in range(0, channels, WIDTH):
            for y in range(side):
                for x in range(side):
                    inside = 0 <= top + y < height and 0 <= left + x < width
                    value = load(maps, (image, top + y, left + x, channel)) if inside else splat(0)
                    store_words(patch, (y * _SIDE + x, 0), value)
            _transform(matrix, patch, between)
            for place in range(_SIDE**2):
                store(patches, (place, task, channel), load_whole(patch, (place, 0)))


@kernel
def _from_patches(
    _: int, first: int, end: int, patches: np.ndarray, matrix: np.ndarray, bias: np.ndarray, maps: np.ndarray
) -> None:
    height, width, channels = maps.shape[1:]
    patch, between = scratch(_SIDE**2, np.float32), scratch(_SIDE**2, np.float32)
    for task in range(first, end):
        strip, across = divmod(task, blocks(width, _STEP))
        image, down = divmod(strip, blocks(height, _STEP))
        for channel in range(0, channels, WIDTH):
            for place in range(_SIDE**2):
                store_words(patch, (place, 0), load(patches, (place, task, channel)))
            _transform(matrix, patch, between)
            for y in range(min(_STEP, height - down * _STEP)):
                for x in range(min(_STEP, width - across * _STEP)):
                    value = load_whole(patch, (y * _SIDE + x, 0)) + load(bias, (channel,))
                    store(maps, (image, down * _STEP + y, across * _STEP + x, channel), value)


def _count(maps: Tensor) -> int:
    return len(maps) * blocks(maps.shape[2], _STEP) * blocks(maps.shape[3], _STEP)


def _images_at_once(maps: Tensor) -> int:
    return blocks(_PATCHES_AT_ONCE, _count(maps[:1]))


def _patches(maps: Tensor, matrix: np.ndarray) -> Tensor:
    """(36, patches, C). One row more keeps the 36 places out of each other's way in the cache."""
    patches = empty_floats(_SIDE**2, _count(maps) + 1, maps.shape[1])
    _to_patches(_count(maps), maps.permute(0, 2, 3, 1), matrix, patches)
    patches[:, -1] = 0
    return patches


def convolved(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _count(maps) < _FEW_PATCHES:
        return convolution.convolved.__wrapped__(maps, weight, bias)  # type: ignore[attr-defined]
    filters = (_WEIGHTS @ weight.reshape(-1, 9).T).view(-1, *weight.shape[:2])
    out, step = empty_floats(len(maps), *maps.shape[2:], len(weight)), _images_at_once(maps)
    bias = maps.new_zeros(len(weight)) if bias is None else bias
    for some, results in zip(maps.split(step), out.split(step), strict=True):
        _from_patches(_count(some), _patches(some, _INPUTS) @ filters.mT, _OUTPUTS.T.copy(), bias, results)
    return out.permute(0, 3, 1, 2)


def convolution_weight_gradient(maps: Tensor, grad: Tensor) -> Tensor:
    if _count(maps) < _FEW_PATCHES:
        return convolution.convolution_weight_gradient.__wrapped__(maps, grad)  # type: ignore[attr-defined]
    total, step = empty_floats(_SIDE**2, grad.shape[1], maps.shape[1]), _images_at_once(maps)
    for number, (some, grads) in enumerate(zip(maps.split(step), grad.split(step), strict=True)):
        total.baddbmm_(_patches(grads, _OUTPUTS).mT, _patches(some, _INPUTS), beta=min(number, 1))
    return (_WEIGHTS.T @ total.flatten(1)).T.reshape(*total.shape[1:], 3, 3)
