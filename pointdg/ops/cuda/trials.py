"""For each kernel: which calls it takes, inputs to try it on, and what must match the plain form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pointdg.ops.cuda.search import MOST_NEIGHBOURS, size_class
from pointdg.ops.cuda.tiles import precision
from pointdg.ops.primitives import gather_rows

Variant = tuple[Any, ...]
Arguments = tuple[Any, ...]

_OUTPUTS, _PARTS, _SLOPE = 133, 5, 0.2


@dataclass(frozen=True)
class Trial:
    # From a call's arguments: all that decides the binary, or None if the call is for the plain form.
    variant: Callable[..., Variant | None]
    # From (draw, batch, num_points, *variant): arguments of that variant.
    example: Callable[..., Arguments]
    # From (results, *arguments): tensors that every right answer shares, however it breaks ties.
    comparable: Callable[..., Sequence[Tensor]] = lambda results, *_: results


class Draw:
    """Seeded CPU tensors that leave the global generators alone."""

    def __init__(self) -> None:
        self.generator = torch.Generator("cpu").manual_seed(0)

    def floats(self, *shape: int, precision: str = "tf32x3") -> Tensor:
        """Where a product may round its operands, values that need no rounding."""
        values = torch.randn(shape, generator=self.generator, dtype=torch.float32, device="cpu")
        return values if precision == "tf32x3" else values.bfloat16().float()

    def indices(self, end: int, *shape: int) -> Tensor:
        return torch.randint(end, shape, generator=self.generator, device="cpu")


def _nearest_variant(queries: Tensor, points: Tensor, k: int, dtype: torch.dtype) -> Variant | None:
    fits = queries.shape[::2] == points.shape[::2] and 0 < k <= min(points.shape[1], MOST_NEIGHBOURS)
    return (points.shape[2], k, dtype, precision(points.shape[2], dtype)) if fits else None


def _nearest_example(
    draw: Draw, batch: int, num_points: int, depth: int, k: int, dtype: torch.dtype, precision: str
) -> Arguments:
    points = draw.floats(batch, num_points + k - 1, depth, precision=precision)
    points[:, 1::7] = points[:, :1]
    return draw.floats(batch, num_points // 2 + 1, depth, precision=precision), points, k, dtype


def _nearest_comparable(results: list[Tensor], queries: Tensor, points: Tensor, *_: Any) -> list[Tensor]:
    (graph,) = results
    distances = (gather_rows(points, graph) - queries[:, :, None]).square().sum(-1)
    return [distances.sort().values, graph.sort().values.diff().ne(0).sum(-1)]


def _farthest_variant(points: Tensor, count: int, first: Tensor) -> Variant | None:
    fits = points.shape[2] == 3 and count > 0 and first.shape == points.shape[:1]
    return (size_class(points.shape[1]),) if fits else None


def _farthest_example(draw: Draw, batch: int, num_points: int, size: int) -> Arguments:
    # Distances on this grid are exact in float32, so no near tie can send the two forms different ways.
    points = draw.indices(1024, batch, size - 3, 3).float() / 512 - 1
    return points, num_points // 8 + 1, draw.indices(size - 3, batch)


def _sum_variant(x: Tensor, graph: Tensor) -> Variant | None:
    return (x.shape[2], graph.shape[2]) if len(x) == len(graph) else None


def _sum_example(draw: Draw, batch: int, num_points: int, channels: int, k: int) -> Arguments:
    return draw.floats(batch, num_points + 5, channels), draw.indices(num_points + 5, batch, num_points, k)


def _spread_variant(x: Tensor, graph: Tensor, num_points: int) -> Variant | None:
    return (x.shape[2], graph.shape[2]) if x.shape[:2] == graph.shape[:2] else None


def _spread_example(draw: Draw, batch: int, num_points: int, channels: int, k: int) -> Arguments:
    graph = draw.indices(num_points + 5, batch, num_points, k)
    return draw.floats(batch, num_points, channels), graph, num_points + 5


def _edge_variant(uv: Tensor, graph: Tensor, slope: float) -> Variant | None:
    fits = uv.shape[:2] == graph.shape[:2] and uv.shape[2] % 2 == 0
    return (uv.shape[2] // 2, graph.shape[2]) if fits else None


def _edge_example(draw: Draw, batch: int, num_points: int, channels: int, k: int) -> Arguments:
    uv = draw.floats(batch, num_points, 2 * channels) - 1
    return uv, draw.indices(num_points, batch, num_points, k), _SLOPE


def _edge_backward_variant(grad: Tensor, out: Tensor, slots: Tensor, graph: Tensor, slope: float) -> Variant | None:
    fits = grad.shape == out.shape == slots.shape and out.shape[:2] == graph.shape[:2]
    return (out.shape[2], graph.shape[2]) if fits else None


def _edge_backward_example(draw: Draw, batch: int, num_points: int, channels: int, k: int) -> Arguments:
    grad, out = draw.floats(2, batch, num_points, channels)
    slots = draw.indices(k, *out.shape).to(torch.int16)
    return grad, out, slots, draw.indices(num_points, batch, num_points, k), _SLOPE


def _max_variant(x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> Variant | None:
    fits = x.shape[2] == weight.shape[1] and (parts is None or parts.shape[::2] == x.shape[:2])
    return (x.shape[2], parts is not None, dtype, precision(x.shape[2], dtype)) if fits else None


def _max_example(
    draw: Draw, batch: int, num_points: int, depth: int, has_parts: bool, dtype: torch.dtype, precision: str
) -> Arguments:
    x = draw.floats(batch, num_points, depth, precision=precision)
    parts = draw.indices(3, batch, _PARTS, num_points) == 0
    parts[:, 0] = False  # This part gets one point, so half of its maxima are negative.
    parts.scatter_(2, draw.indices(num_points, batch, _PARTS, 1), True)
    return x, draw.floats(_OUTPUTS, depth, precision=precision), parts if has_parts else None, dtype


def _max_comparable(
    results: list[Tensor], x: Tensor, weight: Tensor, parts: Tensor | None, _: torch.dtype
) -> list[Tensor]:
    values, winners = results
    members = [] if parts is None else [parts.gather(2, winners)]
    return [values, (gather_rows(x, winners) * weight).sum(-1), *members]


def _max_backward_variant(grad: Tensor, x: Tensor, weight: Tensor, winners: Tensor) -> Variant | None:
    fits = grad.shape == winners.shape and len(grad) == len(x) and weight.shape == (grad.shape[2], x.shape[2])
    return (x.shape[2],) if fits else None


def _max_backward_example(draw: Draw, batch: int, num_points: int, depth: int) -> Arguments:
    grad, x = draw.floats(batch, _PARTS, _OUTPUTS), draw.floats(batch, num_points, depth)
    return grad, x, draw.floats(_OUTPUTS, depth), draw.indices(num_points, *grad.shape)


NEAREST = Trial(_nearest_variant, _nearest_example, _nearest_comparable)
FARTHEST = Trial(_farthest_variant, _farthest_example)
NEIGHBOUR_SUM = Trial(_sum_variant, _sum_example)
NEIGHBOUR_SPREAD = Trial(_spread_variant, _spread_example)
EDGE_MAX = Trial(_edge_variant, _edge_example)
EDGE_MAX_BACKWARD = Trial(_edge_backward_variant, _edge_backward_example)
PRODUCT_MAX = Trial(_max_variant, _max_example, _max_comparable)
PRODUCT_MAX_BACKWARD = Trial(_max_backward_variant, _max_backward_example)
