"""Fixed simulated scans of a set of objects, to validate and to calibrate on."""

import numpy as np
import torch

from pointdg.data.batches import Objects
from pointdg.transforms.augment import Augment

_AT_ONCE = 32


def simulate(objects: Objects, scanner: Augment, size: int, seed: int) -> Objects:
    """One scan of each, of `size` points. They are made on the CPU, to be the same for every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        chunks = (chunk.points() for chunk in objects.chunks(_AT_ONCE))
        scans = [scanner(each) if each.shape[1] == size else scanner.views(each, size=size)[0] for each in chunks]
        return objects.showing(torch.cat(scans))


def evenly_by_class(objects: Objects, repeats: int, most: int, seed: int) -> Objects:
    """Each `repeats` times. Where that is more than `most`, the largest classes give way."""
    random, labels = np.random.default_rng(seed), objects.labels
    pools = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    pools = [np.resize(random.permutation(pool), min(most, repeats * len(pool))) for pool in pools]
    turns = np.concatenate([np.arange(len(pool)) for pool in pools])
    return objects[np.concatenate(pools)[np.argsort(turns, kind="stable")[:most]]]
