"""CUDA forms of the primitives: Triton kernels, each checked on the card before its first use."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops.cuda import edges, maxima, search, trials
from pointdg.ops.cuda.guard import Guarded
from pointdg.ops.cuda.tiles import precision

nearest = Guarded(search.nearest, trials.NEAREST)
farthest = Guarded(search.farthest, trials.FARTHEST)
neighbour_sum = Guarded(edges.neighbour_sum, trials.NEIGHBOUR_SUM)
neighbour_spread = Guarded(edges.neighbour_spread, trials.NEIGHBOUR_SPREAD, adds_atomically=True)
edge_max = Guarded(edges.edge_max, trials.EDGE_MAX)
edge_max_backward = Guarded(edges.edge_max_backward, trials.EDGE_MAX_BACKWARD, adds_atomically=True)
product_max = Guarded(maxima.product_max, trials.PRODUCT_MAX)
product_max_backward = Guarded(maxima.product_max_backward, trials.PRODUCT_MAX_BACKWARD, adds_atomically=True)


def neighbour_argmax(x: Tensor, graph: Tensor) -> Tensor:
    """`edge_max` with v = 0, and with as many rows as points."""
    size = max(x.shape[1], graph.shape[1])
    uv, rows = F.pad(x, (0, x.shape[2], 0, size - x.shape[1])), F.pad(graph, (0, 0, 0, size - graph.shape[1]))
    return graph.gather(2, edge_max(uv, rows, 1.0)[1][:, : graph.shape[1]].long())


# Clouds, points, channels, neighbours.
_SIZES = ((1, 1, 3, 1), (3, 1024, 3, 20), (2, 1024, 64, 20), (5, 333, 131, 64), (1, 8200, 128, 20))


def check_kernels(
    device: torch.device | str,
    sizes: Sequence[tuple[int, int, int, int]] = _SIZES,
    dtypes: Sequence[torch.dtype] = (torch.float32, torch.bfloat16, torch.float16),
) -> dict[str, list[str]]:
    """Each kernel's faults against its plain form over these sizes: an empty list if it passed them all."""
    device = torch.empty(0, device=device).device  # "cuda" becomes "cuda:0", as on tensors.
    faults: dict[str, list[str]] = {}
    for batch, num_points, channels, k in sizes:
        products = [(dtype, precision(channels, dtype)) for dtype in dtypes]
        variants: dict[Guarded, list[trials.Variant]] = {
            nearest: [(channels, k, *product) for product in products],
            farthest: [(search.size_class(num_points),)],
            neighbour_sum: [(channels, k)],
            neighbour_spread: [(channels, k)],
            edge_max: [(channels, k)],
            edge_max_backward: [(channels, k)],
            product_max: [(channels, parts, *product) for parts in (False, True) for product in products],
            product_max_backward: [(channels,)],
        }
        for guarded, own_variants in variants.items():
            found = faults.setdefault(guarded.name, [])
            for variant in own_variants:
                if fault := guarded.check(device, variant, batch, num_points):
                    found.append(f"{batch} clouds of {num_points} points, {variant}: {fault}")
    return faults
