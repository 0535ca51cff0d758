"""Learning-rate schedules. Each is a function of the step alone, so a resumed run is the same run."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from pointdg.errors import UserError


class Schedule(LRScheduler):
    """From the optimiser's rate towards `final_lr` in `total_steps`. A parameter group may carry an `lr_scale`."""

    def __init__(self, optimizer: Optimizer, total_steps: int, final_lr: float = 0.0) -> None:
        self.total_steps, self.first_lr, self.final_lr = total_steps, optimizer.defaults["lr"], final_lr
        super().__init__(optimizer)

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:  # type: ignore[override]
        return [self.rate(self.last_epoch) * group.get("lr_scale", 1) for group in self.optimizer.param_groups]


class Cosine(Schedule):
    """Half a cosine."""

    def rate(self, step: int) -> float:
        return _half_cosine(self.first_lr, self.final_lr, step / self.total_steps)


class OneCycle(Schedule):
    """Up from a 25th of the rate during the share `warmup` of the steps, then down."""

    def __init__(self, optimizer: Optimizer, total_steps: int, final_lr: float = 0.0, warmup: float = 0.3) -> None:
        if not 0 <= warmup < 1:
            raise UserError(f"scheduler.warmup is a share of the steps, from 0 to below 1, not {warmup}.")
        self.warmup = warmup
        super().__init__(optimizer, total_steps, final_lr)

    def rate(self, step: int) -> float:
        progress = min(1, step / self.total_steps)
        if progress < self.warmup:
            return _half_cosine(self.first_lr / 25, self.first_lr, progress / self.warmup)
        return _half_cosine(self.first_lr, self.final_lr, (progress - self.warmup) / (1 - self.warmup))


class Step(Schedule):
    """Times `gamma` every `step_size` steps, down to `final_lr`."""

    def __init__(
        self, optimizer: Optimizer, total_steps: int, final_lr: float = 0.0, step_size: int = 20, gamma: float = 0.7
    ) -> None:
        if step_size < 1 or not 0 <= gamma <= 1:
            raise UserError("scheduler.step_size must be at least 1, and scheduler.gamma from 0 to 1.")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, total_steps, final_lr)

    def rate(self, step: int) -> float:
        return max(min(self.final_lr, self.first_lr), self.first_lr * self.gamma ** (step // self.step_size))


def _half_cosine(first: float, last: float, progress: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * progress)) / 2
