"""Which experts an imitator followed. Experts are in ascending rank throughout."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def scaled_ranks(values: Floats) -> Floats:
    """From −1 for the lowest to 1 for the highest; NaN if all are equal.

    Equal values share a rank, and an undefined one is the lowest.
    """
    known = np.where(np.isnan(values), -np.inf, values.round(12))
    leads = (known[:, None] > known).sum(1) - (known[:, None] < known).sum(1)
    return leads / (len(values) - 1) if leads.any() else np.full(len(values), math.nan)


def against_shares(weights: Floats, shares: Floats) -> Floats:
    """The weights, along the last axis, as if the shares of the loss had been equal (NaN)."""
    if np.isnan(shares).any():
        return weights
    return weights / shares / (weights / shares).sum(-1, keepdims=True)


def entropy(weights: Floats) -> float:
    used = weights[weights > 0]
    return float(used @ np.log2(1 / used))


def skewness(values: Floats, probabilities: Floats | None = None) -> float:
    """Fisher's moment coefficient; NaN where there is no spread."""
    deviations = values - np.average(values, weights=probabilities)
    variance = np.average(deviations**2, weights=probabilities)
    # Equal values can differ from their mean by rounding, which would give a skew of ±1.
    if not variance > 1e-24 * np.max(values**2):
        return math.nan
    if probabilities is None and len(values) == 2:
        return 0.0
    return float(np.average(deviations**3, weights=probabilities) / variance**1.5)
