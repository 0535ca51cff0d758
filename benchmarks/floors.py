"""The time that a step's unavoidable products would take at the best rate that this device reaches."""

from fnmatch import fnmatch

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.cases import Case
from benchmarks.step import config_of, is_mixed, median_seconds, method_of
from pointdg import ops
from pointdg.ops import primitives

_LAYERS = {
    "pointnet": ([(3, 64), (64, 64), (64, 64), (64, 128)], 128),
    "dgcnn": ([(3, 128), (64, 128), (64, 256), (128, 512)], 512),
}
_COUNTED = ("multiview", "pointmlp", "point_transformer")
_PLAIN = ("source_only", "virtual_scan", "sug", "pdg", "dann")
_HEAD = 1024 * 512 + 512 * 256
# For each of 8 parts: both products with the templates and the scorer; in training, the projection too.
_PARTS, _PROJECTION = 8 * (2 * 1024 * 384 + _HEAD), 8 * 2 * 1024 * 4096


def best_rate(device: torch.device, bfloat16: bool) -> float:
    """Multiply-adds a second, in a large dense product."""
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    x, weight = (torch.randn(rows, 512, device=device, dtype=dtype) for rows in (32768, 512))
    ops.reuse_freed_memory()
    return 32768 * 512 * 512 / median_seconds(lambda: primitives.product(x, weight, None, dtype), device)


def _search_cost(case: Case, device: str, channels: int) -> float:
    """A search's multiply-add, in dense ones. Where it runs on integers, one instruction does several."""
    if device != "cpu":
        return 1
    from pointdg.ops.cpu import screening, words

    if screening.screening_kind(channels) is words.FLOATS:
        return 1
    return 1 / 2 if case.bfloat16 and words.HAS_BFLOAT16 else 1 / words.INTEGERS_PER_WORD


def _counted(case: Case, device: str) -> float:
    """Those of the model's own forward pass, and twice as many for the backward pass."""
    model = method_of(config_of(case)).model.train(case.train)
    with torch.no_grad(), ops.plain_forms(), FlopCounterMode(display=False) as counter:
        model(torch.randn(2, case.points, 3))

    def within(modules: str) -> int:
        return sum(sum(each.values()) for name, each in counter.get_flop_counts().items() if fnmatch(name, modules))

    by_winograd = case.backbone == "multiview" and device == "cpu" and not is_mixed(case, torch.device(device))
    rendering = within("*.renderer")
    learning = counter.get_total_flops() - rendering - by_winograd * within("*.blocks.?") * 3 / 4
    return (rendering + learning * (3 if case.train else 1)) / 4 * case.clouds


def multiply_adds(case: Case, device: str) -> float | None:
    """With both fused layers' identities, and no cost at all for anything but products."""
    if case.backbone in _COUNTED:
        return _counted(case, device)
    if case.backbone not in _LAYERS or case.method not in _PLAIN or config_of(case)["backbone"].get("t_nets"):
        return None
    layers, last = _LAYERS[case.backbone]
    passes = 3 if case.train else 1
    per_point = passes * sum(inputs * outputs for inputs, outputs in layers)
    searches = [(last, 1024)] + [(inputs, case.points) for inputs, _ in layers if case.backbone == "dgcnn"]
    searched = sum(channels * count * _search_cost(case, device, channels) for channels, count in searches)
    if case.train:
        per_point += 3 * last * last // 2  # Half of a symmetric covariance, and its backward pass.
    per_cloud = _HEAD + (_PARTS + _PROJECTION * case.train if case.method == "pdg" else 0)
    return case.clouds * (case.points * (per_point + searched) + passes * per_cloud)
