"""Neighbours, farthest points, distances and visibility for batches of clouds. None records a gradient."""

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.checks import Arguments, require_count
from pointdg.ops.dispatch import product_dtype, widened
from pointdg.ops.primitives import gather_rows


def nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """Each query's k nearest points, in no order.

    Args:
        queries: (B, Q, C).
        points: (B, N, C).
        k: at least 1. If there are fewer points, all are given.

    Returns:
        (B, Q, min(k, N)) indices into the points.

    >>> line = torch.tensor([[[0.0], [1.0], [5.0]]])
    >>> ops.nearest(line, line, 2).sort().values.tolist()
    [[[0, 1], [0, 1], [1, 2]]]
    """
    given = Arguments()
    given.floats("queries", queries, "B Q C")
    given.floats("points", points, "B N C")
    require_count("k", k)
    k = min(k, points.shape[1])
    return primitives.nearest(widened(queries.detach()), widened(points.detach()), k, product_dtype(points))


def farthest_points(points: Tensor, count: int, first: Tensor | None = None) -> Tensor:
    """Farthest point sampling: each new point is the farthest from those before it.

    Args:
        points: (B, N, 3).
        count: at least 1. Once every distinct point is taken, points repeat.
        first: (B), the index to start from. By default it is the point farthest from the centroid, so that the order
            of the points does not matter.

    Returns:
        (B, count) indices into the points.

    >>> line = torch.arange(9.0)[None, :, None].expand(1, 9, 3)
    >>> ops.farthest_points(line, 3, first=torch.tensor([0])).tolist()
    [[0, 8, 4]]
    """
    given = Arguments()
    given.floats("points", points, "B N 3")
    require_count("count", count)
    points = widened(points.detach())
    if first is None:
        first = (points - points.mean(1, keepdim=True)).square().sum(-1).argmax(1)
    else:
        first = given.indices("first", first, "B", points.shape[1])
    return primitives.farthest(points, count, first)


def square_distances(centres: Tensor, points: Tensor) -> Tensor:
    """(B, M, N): the squared distance from each of a few centres (B, M, 3) to every one of points (B, N, 3)."""
    given = Arguments()
    given.floats("centres", centres, "B M 3")
    given.floats("points", points, "B N 3")
    centres, axes = centres.detach(), points.detach().mT.contiguous()
    x, y, z = ((centres[:, :, axis, None] - axes[:, None, axis]).square_() for axis in range(3))
    return x.add_(y).add_(z)


def nearest_mask(centres: Tensor, points: Tensor, size: int) -> Tensor:
    """(B, M, N): a mask of the min(size, N) nearest of points (B, N, 3) to each of a few centres (B, M, 3).

    It is what a backbone takes as `parts`.
    """
    require_count("size", size)
    distances = square_distances(centres, points)
    members = distances.topk(min(size, points.shape[1]), largest=False, sorted=False).indices
    return torch.zeros_like(distances, dtype=torch.bool).scatter(2, members, True)


@torch.no_grad()
def spatial_order(points: Tensor) -> Tensor:
    """(B, N): the indices that sort points (B, N, 3) along a Z-curve through a grid of 16 cells a side."""
    Arguments().floats("points", points, "B N 3")
    coordinates = widened(points).mT.contiguous()
    low, high = coordinates.aminmax(dim=2, keepdim=True)
    cells = ((coordinates - low) * (15.99 / (high - low).amax(1, keepdim=True))).nan_to_num().to(torch.int16)
    cells = (cells | cells << 4) & 0b11000011
    x, y, z = ((cells | cells << 2) & 0b1001001001).unbind(1)
    keys = (x | y << 1 | z << 2).long() + torch.arange(len(points), device=points.device)[:, None] * 4096
    # One sort of the whole batch is a radix sort, and several times faster than one for each cloud.
    return keys.flatten().argsort(stable=True).view_as(keys) % points.shape[1]


@torch.no_grad()
def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    """(B): the mean squared distance to the other cloud's nearest point, from a (B, N, C) to b (B, M, C) plus back."""
    given = Arguments()
    given.floats("a", a, "B N C")
    given.floats("b", b, "B M C")

    def one_way(queries: Tensor, points: Tensor) -> Tensor:
        return (queries - gather_rows(points, nearest(queries, points, 1)[..., 0])).square().sum(-1).mean(1)

    return one_way(a, b) + one_way(b, a)


def z_buffer(pixel: Tensor, depth: Tensor, num_pixels: int) -> Tensor:
    """(B, num_pixels): the least depth (B, N) among the points on each pixel (B, N); infinite where none is."""
    given = Arguments()
    given.floats("depth", depth, "B N")
    require_count("num_pixels", num_pixels)
    pixel = given.indices("pixel", pixel, "B N", num_pixels)
    return primitives.z_buffer(pixel, widened(depth), num_pixels).to(depth.dtype)


def window_max(images: Tensor) -> Tensor:
    """The largest value in the 3 x 3 pixels around each pixel of images (B, H, W)."""
    Arguments().floats("images", images, "B H W")
    return primitives.window_max(widened(images)).to(images.dtype)
