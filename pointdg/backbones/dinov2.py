"""DINOv2 (Oquab et al., TMLR 2024), fine-tuned on rendered views.

The transformer is spelled out here, so that a checkpoint depends on no other library's names for its layers.
"""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Level
from pointdg.backbones.multiview import ViewBackbone
from pointdg.backbones.pictures import CHANNELS, Renderer
from pointdg.backbones.pretrained import read_weights
from pointdg.errors import UserError

PATCH = 14
HEAD_WIDTH = 64
STAGES = 3
# ImageNet's, which DINOv2's inputs were normalised by.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# What coverage, depth and the normal's two components add to a white picture's red, green and blue.
_SHADING = ((-0.5, -0.2, 0.15, 0.1), (-0.5, -0.35, 0.05, 0.1), (-0.5, -0.2, -0.05, 0.15))


class Linear(nn.Linear):
    """Under autocast PyTorch's own product is the faster here, since it keeps the activations in bfloat16."""

    def forward(self, x: Tensor) -> Tensor:
        return (F.linear if torch.is_autocast_enabled(x.device.type) else ops.linear)(x, self.weight, self.bias)


class Block(nn.Module):
    """Attention, then an MLP, on the tokens (pictures, tokens, width) of each picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.dense = Linear(width, 3 * width), Linear(width, width)
        self.fc1, self.fc2 = Linear(width, 4 * width), Linear(4 * width, width)
        self.gain1, self.gain2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(x)).unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4).unbind()
        # PyTorch's fused attention has no second derivative, which MetaSets takes.
        attended = (query @ key.mT / math.sqrt(HEAD_WIDTH)).softmax(3) @ value
        x = x + self.gain1 * self.dense(attended.transpose(1, 2).flatten(2))
        return x + self.gain2 * self.fc2(F.gelu(self.fc1(self.norm2(x))))


class Patches(nn.Module):
    """Each view's tokens: one for the whole picture, placed at its centre, then side x side patches."""

    def __init__(self, renderer: Renderer, side: int, width: int) -> None:
        super().__init__()
        self.renderer, self.side = renderer, side
        self.shading = nn.Parameter(
            F.pad(torch.tensor(_SHADING), (0, CHANNELS - 4)) / torch.tensor(_DEVIATION)[:, None]
        )
        self.white = nn.Parameter((1 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION))
        self.projection = Linear(3 * PATCH**2, width)
        self.places = nn.Parameter(0.02 * torch.randn(1 + side**2, width))

    def colours(self, images: Tensor) -> Tensor:
        shaded = (self.shading @ images.flatten(2)).unflatten(2, images.shape[2:]) + self.white[:, None, None]
        return F.interpolate(shaded, self.side * PATCH, mode="bilinear")

    def tokens(self, colours: Tensor) -> Tensor:
        patches = F.pixel_unshuffle(colours, PATCH).flatten(2).mT
        return F.pad(self.projection(patches), (0, 0, 1, 0)) + self.places

    def forward(self, level: Level) -> Level:
        pictures, views = self.renderer(level.positions), self.renderer.views
        positions = torch.cat([pictures.origin, pictures.positions(self.side).unflatten(1, (views, -1))], 2)
        tokens = self.tokens(self.colours(pictures.images))
        return Level(positions.flatten(1, 2), tokens.unflatten(0, (-1, views)).flatten(1, 2))


class Blocks(nn.Module):
    """The `last` stage gives each patch's token beside that of its whole picture."""

    def __init__(self, count: int, width: int, tokens: int, last: bool) -> None:
        super().__init__()
        self.tokens = tokens
        self.blocks = nn.Sequential(*(Block(width) for _ in range(count)))
        self.norm = nn.LayerNorm(width, 1e-6) if last else None

    def forward(self, level: Level) -> Level:
        positions, features = (each.unflatten(1, (-1, self.tokens)) for each in level)
        tokens = self.blocks(features.flatten(0, 1))
        if self.norm is not None:
            whole, patches = self.norm(tokens).split([1, self.tokens - 1], 1)
            positions, tokens = positions[:, :, 1:], torch.cat([patches, whole.expand_as(patches)], 2)
        return Level(positions.flatten(1, 2), tokens.unflatten(0, (-1, positions.shape[1])).flatten(1, 2))


class MultiViewDinov2(ViewBackbone):
    """The patches, then three stages of transformer blocks. It reads no weights until `load_pretrained` is called.

    Args:
        pretrained: A DINOv2 model on the Hugging Face hub, or a folder with its model.safetensors. None trains anew.
        hidden_size: That of the model: 384 for the small one, 768 for the base and 1024 for the large.
        depth: Its blocks: 12, 12 and 24.
        patches: The patches of 14 pixels along the side that each picture is enlarged to.
        lr_scale: The share of the learning rate that these weights get.
        resolution: The pixels along a picture's side, a multiple of `patches`.
        elevation: How far the cameras are above the horizon, in degrees.
        train_views: The evenly spaced directions in training.
        test_views: Those in evaluation.

    >>> MultiViewDinov2(None, hidden_size=64, depth=3)(torch.rand(2, 100, 3)).pooled.shape
    torch.Size([2, 1, 256])
    """

    def __init__(
        self,
        pretrained: str | None = "facebook/dinov2-small",
        hidden_size: int = 384,
        depth: int = 12,
        patches: int = 6,
        lr_scale: float = 0.04,
        resolution: int = 60,
        elevation: float = 20.0,
        train_views: int = 2,
        test_views: int = 4,
    ) -> None:
        for name, value, unit in (("hidden_size", hidden_size, HEAD_WIDTH), ("depth", depth, STAGES)):
            if value < 1 or value % unit:
                raise UserError(f"backbone.{name} must be a multiple of {unit}, not {value}.")
        if patches < 1 or resolution % patches or lr_scale < 0:
            raise UserError("backbone.patches must divide backbone.resolution, and backbone.lr_scale be at least 0.")
        stem = Patches(Renderer(resolution, elevation, train_views, test_views), patches, hidden_size)
        stages = [Blocks(depth // STAGES, hidden_size, 1 + patches**2, each == STAGES - 1) for each in range(STAGES)]
        super().__init__([stem, *stages], [*[hidden_size] * STAGES, 2 * hidden_size], patches**2)
        self.pretrained, self.lr_scale = pretrained, lr_scale

    def load_pretrained(self) -> None:
        if self.pretrained is None:
            return
        weights = {name.removeprefix("dinov2."): value.float() for name, value in read_weights(self.pretrained).items()}
        blocks = [module for module in self.modules() if isinstance(module, Block)]
        stem, norm = self.get_submodule("stages.0"), self.get_submodule(f"stages.{STAGES}.norm")
        assert isinstance(stem, Patches)
        try:
            found = weights["layernorm.weight"].numel(), sum(name.endswith(".norm1.weight") for name in weights)
            if found != (self.stage_widths[0], len(blocks)):
                settings = "backbone.hidden_size={} backbone.depth={}".format(*found)
                raise UserError(f"{self.pretrained} is a model of another size. Add {settings}.")
            stem.load_state_dict(stem.state_dict() | _stem_weights(weights, stem.side))
            norm.load_state_dict({kind: weights[f"layernorm.{kind}"] for kind in ("weight", "bias")})
            for number, block in enumerate(blocks):
                block.load_state_dict(_block_weights(weights, f"encoder.layer.{number}."))
        except (KeyError, RuntimeError) as error:
            name = Path(self.pretrained).name
            raise UserError(
                f"{name} is no DINOv2 model in Hugging Face's layout. Check backbone.pretrained."
            ) from error


def _stem_weights(weights: dict[str, Tensor], side: int) -> dict[str, Tensor]:
    """The positions are resampled to side x side patches."""
    places, projection = weights["embeddings.position_embeddings"][0], "embeddings.patch_embeddings.projection."
    grid = places[1:].T.unflatten(1, (-1, math.isqrt(len(places) - 1)))
    resampled = F.interpolate(grid[None], side, mode="bicubic")[0].flatten(1).T
    return {
        "projection.weight": weights[projection + "weight"].flatten(1),
        "projection.bias": weights[projection + "bias"],
        "places": torch.cat([places[:1] + weights["embeddings.cls_token"][0], resampled]),
    }


def _block_weights(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    layers = {"norm1": "norm1", "norm2": "norm2", "dense": "attention.output.dense", "fc1": "mlp.fc1", "fc2": "mlp.fc2"}
    state = {f"gain{number}": weights[f"{prefix}layer_scale{number}.lambda1"] for number in (1, 2)}
    for kind in ("weight", "bias"):
        state |= {f"{ours}.{kind}": weights[f"{prefix}{theirs}.{kind}"] for ours, theirs in layers.items()}
        roles = ("query", "key", "value")
        state[f"qkv.{kind}"] = torch.cat([weights[f"{prefix}attention.attention.{role}.{kind}"] for role in roles])
    return state
