"""What a model's answers on unlabelled scans can be trusted for."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.data.batches import UNLABELLED

# Label smoothing leaves a floor under every probability, which a class's neighbours would add up.
_SHARPENING = 2.0
_VOTED_ON_AT_ONCE = 1024


def directions(features: Tensor) -> Tensor:
    """Unit vectors from the mean, whose products say how alike two objects are."""
    return F.normalize(features - features.mean(0), dim=1)


def agreed_chances(logits: Tensor, features: Tensor, labels: Tensor, neighbours: int, evenness: float) -> Tensor:
    """(n, C): the mean class probabilities of each object's nearest in feature space, itself included.

    Labelled objects vote for their label. `evenness`, from 0 to 1, raises the classes that are seldom predicted.
    """
    chances = (logits * _SHARPENING).softmax(1)
    chances = F.normalize(chances / chances.mean(0).clamp(min=1e-6) ** evenness, p=1, dim=1)
    known = labels != UNLABELLED
    chances[known] = F.one_hot(labels[known], logits.shape[1]).to(chances.dtype)
    # Among few objects, the nearest would mostly be of other classes.
    count, vectors = max(1, min(neighbours, len(logits) // (4 * logits.shape[1]))), directions(features)
    return chances[(vectors @ vectors.T).topk(count).indices].mean(1)


def source_votes(features: Tensor, source_features: Tensor, source_shares: Tensor, neighbours: int) -> Tensor:
    """(n, C): the mean of the classes' shares (m, C) over each object's nearest source objects in feature space."""
    vectors, voters, count = directions(features), directions(source_features), min(neighbours, len(source_features))
    nearest = [(chunk @ voters.T).topk(count).indices for chunk in vectors.split(_VOTED_ON_AT_ONCE)]
    return source_shares[torch.cat(nearest)].mean(1)
