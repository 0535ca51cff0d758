"""The multi-view network with its norms apart, and a renderer that scatters and then blurs by convolution."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.backbones import multiview, pictures

# Four deviations of a splat on a cloud of 1024 points reach less far.
_REACH = 12


class Renderer(pictures.Renderer):
    def depth_image(self, pixel: Tensor, depth: Tensor) -> Tensor:
        empty = depth.new_full((len(depth), self.resolution**2), torch.inf)
        return empty.scatter_reduce(1, pixel, depth, "amin").unflatten(1, (self.resolution, -1))

    def blurred(self, images: list[Tensor], deviation: Tensor) -> list[Tensor]:
        steps = torch.arange(-_REACH, _REACH + 1, dtype=deviation.dtype, device=deviation.device)
        kernel = (steps.square() / (-2 * deviation.square())).clamp(min=-30).exp()[:, None]
        stacked = F.conv2d(torch.stack(images), kernel, padding=(0, _REACH), groups=len(kernel))
        return [*F.conv2d(stacked, kernel.mT, padding=(_REACH, 0), groups=len(kernel))]


TWINS = {pictures.Renderer: Renderer, multiview.Convolution: nn.Sequential}
