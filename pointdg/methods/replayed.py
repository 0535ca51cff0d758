"""A step's losses and their gradients from one CUDA graph. Lightning sees an ordinary loss, and does the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from pointdg.data.batches import Batch
from pointdg.ops.replay import Replay, can_replay, settings_of

Losses = Callable[[Batch], dict[str, Tensor]]


class _WithGradients(torch.autograd.Function):
    """A loss whose gradients for the parameters are already there, end to end in one vector."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Tensor, *parameters: Tensor) -> Tensor:
        ctx.save_for_backward(gradients)
        ctx.shapes = [each.shape for each in parameters]
        return loss.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        pieces = (ctx.saved_tensors[0] * scale).split([shape.numel() for shape in ctx.shapes])
        return None, None, *map(Tensor.view, pieces, ctx.shapes)


class _Caller(nn.Module):
    """Lets `functional_call` reach something other than a module's `forward`."""

    def __init__(self, owner: nn.Module, losses: Losses) -> None:
        super().__init__()
        self.owner, self.losses = owner, losses

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch)


class ReplayedLosses:
    def __init__(self) -> None:
        self.replay = Replay()
        self._names: list[str] = []
        self._reached: list[nn.Parameter] = []

    def __call__(self, owner: nn.Module, losses: Losses, batch: Batch, phase: object) -> dict[str, Tensor]:
        """`losses(batch)`, which depends on nothing but `owner`'s tensors and settings, and on `phase`."""
        # float16 needs its loss scaled before the backward pass.
        scaled = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") == torch.float16
        if scaled or not (can_replay(batch.points) and torch.is_grad_enabled() and (settings := settings_of(owner))):
            return losses(batch)

        def work(*tensors: Tensor) -> Sequence[Tensor]:
            return self._differentiated(_Caller(owner, losses), Batch.of(*tensors))

        values, gradients = self.replay(work, batch.tensors(), (settings, phase))
        terms = dict(zip(self._names, values.unbind(), strict=True))
        return terms | {"loss": _WithGradients.apply(terms["loss"], gradients, *self._reached)}

    def _differentiated(self, caller: _Caller, batch: Batch) -> tuple[Tensor, Tensor]:
        # The parameters' own autograd nodes belong to the default stream, which a recording must not touch.
        trained = {name: each for name, each in caller.named_parameters() if each.requires_grad}
        leaves = {name: each.detach().requires_grad_() for name, each in trained.items()}
        terms = functional_call(caller, leaves, (batch,))
        with torch.autocast("cuda", enabled=False):
            gradients = torch.autograd.grad(terms["loss"], [*leaves.values()], allow_unused=True)
        reached = {name: each for name, each in zip(leaves, gradients, strict=True) if each is not None}
        self._names, self._reached = [*terms], [trained[name] for name in reached]
        values = torch.stack([each.detach() for each in terms.values()])
        return values, torch.cat([each.flatten() for each in reached.values()])
