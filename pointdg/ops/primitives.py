"""The few operations that have per-device kernels, in their plain PyTorch forms.

Floating tensors come in and go out as float32 (float64 always takes the plain form). `dtype` is the type that
a product's operands may be rounded to. A `graph` (B, Q, k) holds int64 indices of the N points of each cloud.
Nothing here checks its arguments: the public ops do.
The loops run over points or channels and never over clouds, so an exported model takes any batch size.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops.dispatch import primitive

_ROWS_AT_ONCE = 256
_CHANNELS_AT_ONCE = 64


def gather_rows(x: Tensor, index: Tensor) -> Tensor:
    """x (B, N, C) at index (B, ...) gives (B, ..., C)."""
    rows = x.gather(1, index.flatten(1)[..., None].expand(-1, -1, x.shape[-1]))
    return rows.unflatten(1, index.shape[1:])


@primitive
def product(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """x (P, I) times weight (O, I) transposed, plus bias (O)."""
    return F.linear(x.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)).to(x.dtype)


@primitive
def add_product(
    total: Tensor, x: Tensor, weight: Tensor, bias: Tensor, scales: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """total (P, O) plus `product`, its rows times scales (P) if given. `total` may be overwritten."""
    term = product(x, weight, bias, dtype)
    return term.add_(total) if scales is None else total.addcmul(term, scales[:, None])


@primitive
def cross_product(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    """a (P, I) transposed times b (P, J)."""
    return (a.to(dtype).T @ b.to(dtype)).to(a.dtype)


@primitive
def scatter_matrix(x: Tensor, centre: Tensor, weights: Tensor | None) -> Tensor:
    """The sum of outer products of the rows of x (P, C) less centre (C), each times its weight (P) if given."""
    centred = x - centre
    return centred.T @ (centred if weights is None else centred * weights[:, None])


@primitive
def cross_scatter(a: Tensor, a_centre: Tensor, b: Tensor, b_centre: Tensor) -> Tensor:
    """The sum of outer products of the rows of a (P, I) and b (P, J), each less its centre."""
    return (a - a_centre).T @ (b - b_centre)


@primitive
def nearest(queries: Tensor, points: Tensor, k: int, dtype: torch.dtype) -> Tensor:
    """For queries (B, Q, C), the graph of the k <= N nearest of points (B, N, C), in no order."""
    half_norms = points.square().sum(-1)[:, None] / 2
    scores = (rows @ points.mT - half_norms for rows in queries.split(_ROWS_AT_ONCE, 1))
    return torch.cat([block.topk(k, sorted=False).indices for block in scores], 1)


@primitive
def farthest(points: Tensor, count: int, first: Tensor) -> Tensor:
    """(B, count) indices into points (B, N, 3): first (B), then each the farthest from those before it."""
    distances = torch.full_like(points[..., 0], torch.inf)
    if torch.compiler.is_exporting():
        return _farthest_in_one_loop(points, count, first, distances)
    chosen = [first]
    for _ in range(count - 1):
        newest, distances = _next_farthest(points, chosen[-1], distances)
        chosen.append(newest)
    return torch.stack(chosen, 1)


def _next_farthest(points: Tensor, newest: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
    centre = points.gather(1, newest.view(-1, 1, 1).expand(-1, 1, points.shape[2]))
    distances = distances.minimum((points - centre).square().sum(-1))
    return distances.argmax(1), distances


def _farthest_in_one_loop(points: Tensor, count: int, first: Tensor, distances: Tensor) -> Tensor:
    """Traced step by step, hundreds of samples would take minutes to export."""
    columns = torch.arange(count, device=points.device)

    def advance(step: Tensor, chosen: Tensor, newest: Tensor, distances: Tensor) -> tuple[Tensor, ...]:
        newest, distances = _next_farthest(points, newest, distances)
        return step + 1, torch.where(columns == step, newest.unsqueeze(1), chosen), newest, distances

    start = first.new_ones(()), first[:, None].repeat(1, count), first.clone(), distances
    return torch.while_loop(lambda step, *_: step < count, advance, start)[1]


@primitive
def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the sum of x (B, N, C) over each row of the graph."""
    return torch.cat([gather_rows(x, rows).sum(2) for rows in graph.split(_ROWS_AT_ONCE, 1)], 1)


@primitive
def neighbour_spread(x: Tensor, graph: Tensor, num_points: int) -> Tensor:
    """(B, N, C): each row of x (B, Q, C) added to all its neighbours. The adjoint of `neighbour_sum`."""
    total = x.new_zeros(x.shape[0], num_points, x.shape[2])
    for neighbour in graph.unbind(2):
        total.scatter_add_(1, neighbour[..., None].expand_as(x), x)
    return total


@primitive
def edge_max(uv: Tensor, graph: Tensor, slope: float) -> tuple[Tensor, Tensor]:
    """leaky_relu(max over neighbours j of u_j + v_i) for uv = [u, v] (B, N, 2C), both (B, N, C).

    The second result is the winners' columns in the graph, as int16.
    """
    u, v = uv.chunk(2, -1)
    blocks = [gather_rows(u, rows).max(2) for rows in graph.split(_ROWS_AT_ONCE, 1)]
    values, slots = (torch.cat(pieces, 1) for pieces in zip(*blocks, strict=True))
    return F.leaky_relu(values + v, slope), slots.to(torch.int16)


@primitive
def neighbour_argmax(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): for each channel of x (B, N, C), the point where it is largest in each row of the graph."""
    blocks = graph.split(_ROWS_AT_ONCE, 1)
    return torch.cat([rows.gather(2, gather_rows(x, rows).max(2).indices) for rows in blocks], 1)


@primitive
def edge_max_backward(grad: Tensor, out: Tensor, slots: Tensor, graph: Tensor, slope: float) -> Tensor:
    """The gradient of `edge_max` for uv, from its two results."""
    grad_v = torch.where(out > 0, grad, grad * slope)
    grad_u = torch.zeros_like(grad_v).scatter_add(1, graph.gather(2, slots.long()), grad_v)
    return torch.cat([grad_u, grad_v], -1)


@primitive
def product_max(x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The max of x (B, N, I) times weight (O, I) transposed over each part, and the winning points.

    parts (B, M, N) marks the members of M non-empty parts; None is one part that holds every point.
    Both results are (B, M, O).
    """
    rounded = x.to(dtype)
    blocks = []
    for rows in weight.to(dtype).split(_CHANNELS_AT_ONCE * (4 if parts is None else 1)):
        products = (rounded @ rows.T)[:, None]
        blocks.append((products if parts is None else products.where(parts[..., None], -torch.inf)).max(2))
    values, winners = (torch.cat(pieces, -1) for pieces in zip(*blocks, strict=True))
    return values.to(x.dtype), winners


@primitive
def product_max_backward(grad: Tensor, x: Tensor, weight: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of `product_max` for x and weight: indexed row products with the winners alone."""
    grad_x, grad_weight = torch.zeros_like(x), torch.zeros_like(weight)
    for part_grad, part_winners in zip(grad[..., None].unbind(1), winners.unbind(1), strict=True):
        grad_x.scatter_add_(1, part_winners[..., None].expand(-1, -1, x.shape[-1]), part_grad * weight)
        grad_weight = grad_weight + (part_grad * gather_rows(x, part_winners)).sum(0)
    return grad_x, grad_weight


@primitive
def z_buffer(pixel: Tensor, depth: Tensor, num_pixels: int) -> Tensor:
    """(B, num_pixels): the least depth (B, N) on each pixel (B, N), or infinity."""
    return depth.new_full((depth.shape[0], num_pixels), torch.inf).scatter_reduce_(1, pixel, depth, "amin")


@primitive
def window_max(images: Tensor) -> Tensor:
    """Over 3 x 3 pixels of images (B, H, W)."""
    return F.max_pool2d(images, 3, 1, 1)
