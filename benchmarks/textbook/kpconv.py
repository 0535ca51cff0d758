"""KPConv without slots: a batch is its clouds' points stacked, however many each level has.

A neighbour list is as long as the batch's longest, and shorter ones point at an extra row. Levels are
padded only on the way out of a stage.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.backbones import kpconv
from pointdg.backbones.base import Level
from pointdg.ops.padded import real_slots


def barycentres(cloud: Tensor, cell: float) -> Tensor:
    cells = (cloud / cell).floor().long()
    x, y, z = (cells - cells.min()).T
    side = cells.max() - cells.min() + 1
    _, owner, counts = ((x * side + y) * side + z).unique(return_inverse=True, return_counts=True)
    return cloud.new_zeros(len(counts), 3).index_add(0, owner, cloud) / counts[:, None]


def search(queries: list[Tensor], clouds: list[Tensor], radius: float, limit: int) -> tuple[Tensor, Tensor]:
    """Each stacked query's neighbours among the stacked points, and their offsets in radii."""
    points, start, lists = torch.cat(clouds), 0, []
    for centres, cloud in zip(queries, clouds, strict=True):
        distances, indices = torch.cdist(centres, cloud).topk(min(limit, len(cloud)), largest=False)
        indices = (indices + start).where(distances < radius, len(points))
        lists.append(F.pad(indices, (0, limit - indices.shape[1]), value=len(points)))
        start += len(cloud)
    graph = torch.cat(lists)
    graph = graph[:, : (graph < len(points)).sum(1).max()]
    return graph, (F.pad(points, (0, 0, 0, 1))[graph] - torch.cat(queries)[:, None]) / radius


def gather(x: Tensor, graph: Tensor, missing: float) -> Tensor:
    return F.pad(x, (0, 0, 0, 1), value=missing).index_select(0, graph.flatten()).unflatten(0, graph.shape)


class NormedLinear(kpconv.NormedLinear):
    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x))


class Convolution(kpconv.Convolution):
    def forward(self, x: Tensor, graph: Tensor, offsets: Tensor) -> Tensor:
        distances = (offsets[:, None] - self.kernel[:, None]).square().sum(-1).sqrt()
        sums = (1 - distances / kpconv.EXTENT).clamp(min=0) @ gather(x, graph, 0)
        counts = (graph < len(x)).sum(1, keepdim=True)
        return F.leaky_relu_(self.mix(sums.flatten(1) / counts), kpconv.SLOPE)


class Bottleneck(kpconv.Bottleneck):
    def forward(self, x: Tensor, graph: Tensor, offsets: Tensor, strided: bool = False) -> Tensor:
        hidden = self.widen(self.convolution(F.leaky_relu_(self.narrow(x), kpconv.SLOPE), graph, offsets))
        if strided:
            x = gather(x, graph, -math.inf).max(1).values
        return F.leaky_relu_(hidden + (x if self.shortcut is None else self.shortcut(x)), kpconv.SLOPE)


class FineStage(kpconv.FineStage):
    def forward(self, level: Level) -> Level:
        positions, x = level
        clouds = list(positions.detach())
        radius = self.radius * math.sqrt(kpconv.REFERENCE_POINTS / positions.shape[1])
        if isinstance(self.block, Convolution):
            x = torch.ones_like(x[..., :1])
        x = self.block(x.flatten(0, 1), *search(clouds, clouds, radius, self.neighbours))
        return Level(positions, x.unflatten(0, positions.shape[:2]))


class CoarseStage(kpconv.CoarseStage):
    def forward(self, level: Level) -> Level:
        positions, x = level
        radius, slots = self.sizes(positions.shape[1])
        real = real_slots(positions) if self.padded_input else torch.ones_like(positions[..., 0]).bool()
        fine = [cloud[mask] for cloud, mask in zip(positions.detach(), real, strict=True)]
        coarse = [barycentres(cloud, 2 * radius * kpconv.CELL) for cloud in fine]
        coarse = [thinned(cloud, slots) for cloud in coarse]
        x = self.strided(x[real], *search(coarse, fine, radius, self.neighbours), strided=True)
        around = search(coarse, coarse, 2 * radius, self.neighbours)
        for block in self.blocks:
            x = block(x, *around)
        return Level(padded(coarse, slots), padded(x.split([len(cloud) for cloud in coarse]), slots))


def thinned(cloud: Tensor, slots: int) -> Tensor:
    return cloud if len(cloud) <= slots else cloud[[math.ceil(i * len(cloud) / slots) for i in range(slots)]]


def padded(clouds: list[Tensor], slots: int) -> Tensor:
    return torch.stack([torch.cat([cloud, cloud[:1].expand(slots - len(cloud), -1)]) for cloud in clouds])


TWINS = {
    kpconv.NormedLinear: NormedLinear,
    kpconv.Convolution: Convolution,
    kpconv.Bottleneck: Bottleneck,
    kpconv.FineStage: FineStage,
    kpconv.CoarseStage: CoarseStage,
}
