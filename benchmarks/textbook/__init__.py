"""The models as they are usually written: the baseline of the benchmarks and the oracle of the tests."""

import copy

from torch import nn

from benchmarks.textbook import kpconv, layers, nodes, pictures, point_transformer, pointmlp

TWINS = {**layers.TWINS, **kpconv.TWINS, **nodes.TWINS, **pictures.TWINS, **point_transformer.TWINS, **pointmlp.TWINS}


def textbook(module: nn.Module) -> nn.Module:
    """A copy with the same weights, in which every fast layer has become its textbook twin."""
    twin = copy.deepcopy(module)
    for layer in twin.modules():
        layer.__class__ = TWINS.get(type(layer), type(layer))
    return twin
