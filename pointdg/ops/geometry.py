"""Neighbours, farthest points, distances and visibility for batches of clouds. None records a gradient."""

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened
from pointdg.ops.primitives import gather_rows


def nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """(B, Q, min(k, N)): for queries (B, Q, C), the indices of the nearest of points (B, N, C), in no order."""
    k = min(k, points.shape[1])
    return primitives.nearest(widened(queries.detach()), widened(points.detach()), k, product_dtype(points))


def farthest_points(points: Tensor, count: int, first: Tensor | None = None) -> Tensor:
    """(B, count) indices by farthest point sampling from first (B).

    By default it starts farthest from the centroid, so that the order of the points does not matter.
    """
    points = widened(points.detach())
    if first is None:
        first = (points - points.mean(1, keepdim=True)).square().sum(-1).argmax(1)
    return primitives.farthest(points, count, first)


def square_distances(centres: Tensor, points: Tensor) -> Tensor:
    """(B, M, N): from each of a few centres (B, M, 3) to every one of points (B, N, 3)."""
    centres, axes = centres.detach(), points.detach().mT.contiguous()
    x, y, z = ((centres[:, :, axis, None] - axes[:, None, axis]).square_() for axis in range(3))
    return x.add_(y).add_(z)


def nearest_mask(centres: Tensor, points: Tensor, size: int) -> Tensor:
    """(B, M, N): marks the `size` nearest of points (B, N, 3) to each of a few centres (B, M, 3)."""
    distances = square_distances(centres, points)
    members = distances.topk(min(size, points.shape[1]), largest=False, sorted=False).indices
    return torch.zeros_like(distances, dtype=torch.bool).scatter(2, members, True)


@torch.no_grad()
def spatial_order(points: Tensor) -> Tensor:
    """(B, N): the order of points (B, N, 3) along a Z-curve through a grid of 16 cells a side."""
    coordinates = points.mT.contiguous()
    low, high = coordinates.aminmax(dim=2, keepdim=True)
    cells = ((coordinates - low) * (15.99 / (high - low).amax(1, keepdim=True))).nan_to_num().to(torch.int16)
    cells = (cells | cells << 4) & 0b11000011
    x, y, z = ((cells | cells << 2) & 0b1001001001).unbind(1)
    keys = (x | y << 1 | z << 2).long() + torch.arange(len(points), device=points.device)[:, None] * 4096
    # One sort of the whole batch is a radix sort, and several times faster than one for each cloud.
    return keys.flatten().argsort(stable=True).view_as(keys) % points.shape[1]


@torch.no_grad()
def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    """(B): the mean squared distance to the other cloud's nearest point, added over both directions."""

    def one_way(queries: Tensor, points: Tensor) -> Tensor:
        return (queries - gather_rows(points, nearest(queries, points, 1)[..., 0])).square().sum(-1).mean(1)

    return one_way(a, b) + one_way(b, a)


def z_buffer(pixel: Tensor, depth: Tensor, num_pixels: int) -> Tensor:
    """(B, num_pixels): the least depth (B, N) among the points on each pixel (B, N); infinite where none is."""
    return depth.new_full((len(depth), num_pixels), torch.inf).scatter_reduce_(1, pixel, depth, "amin")
