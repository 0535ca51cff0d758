"""KPConv's sums on the CPU. Nine in ten influences are zero, and the kernel skips those."""

import numpy as np
from torch import Tensor

from pointdg.ops.cpu.launch import kernel
from pointdg.ops.cpu.results import empty_floats


@kernel
def _transfer(
    _: int,
    first: int,
    end: int,
    x: np.ndarray,
    sums: np.ndarray,
    adjoint: bool,
    graph: np.ndarray,
    offsets: np.ndarray,
    inside: np.ndarray,
    axes: np.ndarray,
    extent: float,
) -> None:
    size, reach = axes.shape[1], np.float32(extent)
    squares, reached = np.empty(size, np.float32), np.empty(size + 1, np.uint64)
    members = np.empty(graph.shape[2] + 1, np.uint64)
    for cloud in range(first, end):
        if adjoint:
            x[cloud].fill(0)
        for query in range(graph.shape[1]):
            if not adjoint:
                sums[cloud, query].fill(0)
            count = 0
            for slot in range(graph.shape[2]):
                members[count] = slot
                count += inside[cloud, query, slot]
            for member in range(count):
                at = (cloud, query, members[member])
                point, dx, dy, dz = graph[at], offsets[*at, 0], offsets[*at, 1], offsets[*at, 2]
                found = 0
                for k in range(size):
                    squares[k] = (dx - axes[0, k]) ** 2 + (dy - axes[1, k]) ** 2 + (dz - axes[2, k]) ** 2
                    reached[found] = k
                    found += squares[k] < reach * reach
                for index in range(found):
                    centre = reached[index]
                    weight = (reach - np.sqrt(squares[centre])) / (reach * np.float32(count))
                    if adjoint:
                        for channel in range(x.shape[2]):
                            x[cloud, point, channel] += weight * sums[cloud, query, centre, channel]
                    else:
                        for channel in range(x.shape[2]):
                            sums[cloud, query, centre, channel] += weight * x[cloud, point, channel]


def kernel_collect(x: Tensor, graph: Tensor, offsets: Tensor, inside: Tensor, kernel: Tensor, extent: float) -> Tensor:
    sums = empty_floats(*graph.shape[:2], len(kernel), x.shape[-1])
    _transfer(len(x), x, sums, False, graph, offsets, inside, kernel.T, extent)
    return sums


def kernel_spread(
    sums: Tensor,
    graph: Tensor,
    offsets: Tensor,
    inside: Tensor,
    kernel: Tensor,
    extent: float,
    num_points: int,
) -> Tensor:
    x = empty_floats(len(sums), num_points, sums.shape[-1])
    _transfer(len(x), x, sums, True, graph, offsets, inside, kernel.T, extent)
    return x
