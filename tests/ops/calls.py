"""A valid call of every public op and of the layers that pass graphs and masks on, and ways to spoil one."""

import torch

from pointdg import ops
from pointdg.backbones.dgcnn import DGCNN
from pointdg.backbones.layers import EdgeConv, PointwiseMax


def valid_calls(batch=2, size=70, channels=19):
    """Each name's function and arguments."""
    points, x, weight = torch.randn(batch, size, 3), torch.randn(batch, size, channels), torch.randn(5, channels)
    graph, parts = torch.randint(size, (batch, size, 4)), torch.rand(batch, 3, size) < 0.5
    parts[..., -1] = True
    arguments = {
        ops.chamfer_distance: [points, points[:, :9]],
        ops.edge_conv: [x, graph, weight.repeat(1, 2), torch.nn.BatchNorm1d(5), 0.2],
        ops.farthest_points: [points, 6, graph[:, 0, 0]],
        ops.gather_features: [x, graph],
        ops.gather_rows: [x, graph],
        ops.linear: [x, weight, weight[:, 0]],
        ops.linear_norm: [x, weight, torch.nn.BatchNorm1d(5)],
        ops.linear_norm_max: [x, weight, torch.nn.BatchNorm1d(5), parts],
        ops.nearest: [x[:, :9], x, 4],
        ops.nearest_mask: [points[:, :9], points, 4],
        ops.neighbour_max: [x, graph],
        ops.neighbour_sum: [x, graph],
        ops.product_max: [x, weight, parts],
        ops.row_max: [x],
        ops.spatial_order: [points],
        ops.square_distances: [points[:, :9], points],
        ops.window_max: [x],
        ops.z_buffer: [graph[..., 0], x[..., 0], size],
    }
    backbone = DGCNN([8], 8, k=4)
    return {function.__name__: (function, given) for function, given in arguments.items()} | {
        "EdgeConv": (EdgeConv(channels, 5), [x, graph]),
        "PointwiseMax": (PointwiseMax(channels, 5), [x, parts]),
        "DGCNN": (lambda *given: backbone(*given).pooled, [points, parts]),
    }


def _with_one(x, value):
    x = x.clone(memory_format=torch.contiguous_format)
    x.view(-1)[x.numel() // 2] = value
    return x


def spoilt(value):
    """Other values in its place, by name. Some are valid."""
    if isinstance(value, torch.nn.Module):
        norm = torch.nn.BatchNorm1d
        return {"narrow": norm(1), "wide": norm(6), "bare": norm(5, affine=False), "double": norm(5).double()}
    if not isinstance(value, torch.Tensor):
        return {str(other): other for other in (-1, 0, 1, 2.5, 300)}
    others = {"lower rank": value[0], "higher rank": value[..., None], "array": value.numpy(), "meta": value.to("meta")}
    others["strided"] = torch.stack([value, value], -1)[..., 0]
    for axis, size in enumerate(value.shape):
        others |= {f"{length} on axis {axis}": value.narrow(axis, 0, length) for length in (0, 1, size - 1)}
        others[f"twice axis {axis}"] = torch.cat([value, value], axis)
    for dtype in (torch.bool, torch.uint8, torch.int32, torch.int64, torch.bfloat16, torch.float32, torch.float64):
        others[str(dtype)] = value.to(dtype)
    if value.is_floating_point():
        for bad in (torch.nan, torch.inf, -3e38):
            others |= {f"one {bad}": _with_one(value, bad), f"all {bad}": torch.full_like(value, bad)}
    elif value.dtype == torch.bool:
        others["no members"] = torch.zeros_like(value)
    else:
        others |= {f"index {bad}": _with_one(value, bad) for bad in (-1, 70, 2**32, -(2**63))}
    return others


def result(function, arguments):
    """With the backward pass run, where there is one."""
    given = [a.detach().requires_grad_() if torch.is_tensor(a) and a.is_floating_point() else a for a in arguments]
    out = function(*given)
    if out.requires_grad:
        out.sum().backward()
    return out.detach()
