"""Temperature scaling (Guo et al., ICML 2017), and how far a model's confidence is from its accuracy."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

# Unbounded, examples that are all right would drive the temperature to 0, and guesses to infinity.
TEMPERATURES = (0.5, 10.0)
_CANDIDATES = 601
_BINS = 15
_RIVAL_SHARE = 0.3


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """The T within `TEMPERATURES` at which logits (B, C) / T have the least class-balanced cross-entropy."""
    logits, weights = logits.double(), 1 / labels.bincount(minlength=logits.shape[1]).clamp(min=1).double()
    candidates = np.geomspace(*TEMPERATURES, _CANDIDATES).tolist()
    return round(min(candidates, key=lambda each: float(F.cross_entropy(logits / each, labels, weights))), 3)


def sureness(logits: Tensor) -> Tensor:
    """(B): high where one class fits and no other does. An unknown object is often a little like several."""
    best, second = logits.topk(2).values.unbind(1)
    return best - _RIVAL_SHARE * second


def calibration_error(confidence: Tensor, correct: Tensor) -> float:
    """The gap between mean confidence and accuracy in each of 15 equal bins, weighted by the bin's share of objects."""
    bins = (confidence * _BINS).ceil().long().clamp(1, _BINS)
    return float(bins.bincount(confidence.double() - correct.double()).abs().sum() / len(confidence))
