"""Labelled objects, and the batches drawn from them on the training device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointdg.data.clouds import Clouds, class_key
from pointdg.transforms.augment import Augment
from pointdg.transforms.pose import Affine

UNLABELLED = -1
_RESIDENT_BYTES = 768 << 20


@dataclass(frozen=True)
class Objects:
    """Rows of one or more cached domains. `origins` says which domain each came from."""

    domains: tuple[Clouds, ...]
    origins: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, domains: Sequence[Clouds], classes: Sequence[str]) -> "Objects":
        """Labels are matched to `classes` by name. Objects of any other class are UNLABELLED."""
        numbers = {key: number for spell in (class_key, str) for number, key in enumerate(map(spell, classes))}
        labels = [
            np.array([numbers.get(name, numbers.get(class_key(name), UNLABELLED)) for name in d.classes])[d.labels]
            for d in domains
        ]
        origins = np.repeat(np.arange(len(domains)), [len(domain) for domain in domains])
        rows = np.concatenate([np.arange(len(domain)) for domain in domains])
        return cls(tuple(domains), origins, rows, np.concatenate(labels).astype(np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Objects":
        return replace(self, origins=self.origins[chosen], rows=self.rows[chosen], labels=self.labels[chosen])

    @property
    def num_points(self) -> int:
        return self.domains[0].stored.shape[1]

    def names(self) -> list[str]:
        return [self.domains[origin].names[row] for origin, row in zip(self.origins, self.rows, strict=True)]

    def column(self, name: str) -> np.ndarray:
        """One of the arrays of `Clouds`, for these objects."""
        starts = np.cumsum([0, *map(len, self.domains)])
        return np.concatenate([getattr(domain, name) for domain in self.domains])[starts[self.origins] + self.rows]

    def points(self) -> Tensor:
        points = np.empty((len(self), self.num_points, 3), np.float32)
        for origin, domain in enumerate(self.domains):
            points[self.origins == origin] = domain.read(self.rows[self.origins == origin])
        return torch.from_numpy(points)

    def readings(self) -> Tensor:
        """(n, guesses, num_points, 3). Where no background was removed, there is one guess."""
        if any(domain.readings is None for domain in self.domains):
            return self.points()[:, None]
        found = [replace(domain, stored=domain.readings) for domain in self.domains if domain.readings is not None]
        pairs = zip(self.origins, self.rows, strict=True)
        return torch.from_numpy(np.stack([found[origin].read(row) for origin, row in pairs]))

    def showing(self, points: Tensor) -> "Objects":
        """The same objects, with these points (n, N, 3) in place of theirs."""
        columns: dict[str, Any] = {
            name: self.column(name) for name in ("signatures", "checksums", "groups", "sides", "in_test")
        }
        first, rows = self.domains[0], np.arange(len(self))
        classes = [
            self.domains[o].classes[self.domains[o].labels[r]] for o, r in zip(self.origins, self.rows, strict=True)
        ]
        names, labels = np.unique(classes, return_inverse=True)
        clouds = Clouds(points.numpy(), labels, (*names.tolist(),), (*self.names(),), first.fingerprint, **columns)
        return Objects((replace(clouds, notes=first.notes),), np.zeros_like(rows), rows, self.labels)

    def chunks(self, size: int) -> list["Objects"]:
        return [self[start : start + size] for start in range(0, len(self), size)]


@dataclass
class Batch:
    """Equal blocks of clouds, one for each sub-domain or view. `points` is `pose(unposed)` plus jitter."""

    points: Tensor
    unposed: Tensor
    pose: Affine
    labels: Tensor


def make_batch(
    points: Tensor, labels: Tensor, augment: Augment, views: int, tasks: Tensor | None, size: int | None = None
) -> Batch:
    """`views` augmentations of each cloud, under one task (views) for each view if those are given.

    `size` is the points that each gets, if the clouds are denser than that.
    """
    per_cloud = None if tasks is None else tasks[:, None].expand(-1, len(points)).flatten()
    # Only if need be, so that an augmentation of the user's need not know it.
    thinning = {} if size in (None, points.shape[1]) else {"size": size}
    return Batch(*augment.views(points.repeat(views, 1, 1), per_cloud, **thinning), labels.repeat(views))


def derived_seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _seed_torch(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` would also queue a formatted traceback for each kind of accelerator that is not in use."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


class _Store:
    """A group's objects: on the device if they fit, else read from the cache batch by batch."""

    def __init__(self, objects: Objects, device: torch.device, resident: bool, balanced: bool) -> None:
        self.objects = objects
        self.pools = [np.arange(len(objects))]
        if balanced:
            self.pools = [np.flatnonzero(objects.labels == label) for label in np.unique(objects.labels)]
        self.labels = torch.from_numpy(objects.labels).to(device)
        self.points = objects.points().to(device) if resident else None

    def epoch(self, random: np.random.Generator, shape: tuple[int, int, int], rank: int) -> Iterator[list[Tensor]]:
        """One rank's share of (steps, ranks, batch size) objects. None repeats before its pool is used up."""
        count = int(np.prod(shape))
        each = -(-count // len(self.pools))
        draws = [
            np.concatenate([random.permutation(pool) for _ in range(-(-each // len(pool)))]) for pool in self.pools
        ]
        order = draws[0] if len(draws) == 1 else random.permutation(np.concatenate([draw[:each] for draw in draws]))
        plan = np.ascontiguousarray(order[:count].reshape(shape)[:, rank])
        for rows, index in zip(plan, torch.from_numpy(plan).to(self.labels.device), strict=True):
            points = self.objects[rows].points().to(index.device) if self.points is None else self.points[index]
            yield [points, self.labels[index]]


@dataclass
class TrainingBatches:
    """An epoch of batches. It seeds PyTorch before each, so a step depends on nothing but its number."""

    groups: Sequence[Objects]
    batch: Callable[[Tensor, Tensor], Batch]
    batch_size: int
    steps: int
    seed: int
    epoch: Callable[[], int]
    device: torch.device
    rank: int = 0
    world_size: int = 1
    balanced: bool = False

    def __post_init__(self) -> None:
        resident = sum(len(group) * group.num_points * 12 for group in self.groups) <= _RESIDENT_BYTES
        self._stores = [_Store(group, self.device, resident, self.balanced) for group in self.groups]

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        epoch, shape = self.epoch(), (self.steps, self.world_size, self.batch_size)
        streams = [
            store.epoch(np.random.default_rng([self.seed, epoch, number]), shape, self.rank)
            for number, store in enumerate(self._stores)
        ]
        for step, blocks in enumerate(zip(*streams, strict=True)):
            _seed_torch(derived_seed(self.seed, epoch, step, self.rank), self.device)
            yield self.batch(*(torch.cat(column) for column in zip(*blocks, strict=True)))


@dataclass
class EvaluationBatches:
    """(points, labels) for every object, once, in order."""

    objects: Objects
    batch_size: int

    def __len__(self) -> int:
        return -(-len(self.objects) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for chunk in self.objects.chunks(self.batch_size):
            yield chunk.points(), torch.from_numpy(chunk.labels)
