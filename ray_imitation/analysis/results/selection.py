"""Which experts an imitator followed. Experts are in ascending rank throughout."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def scaled_ranks(values: Floats) -> Floats:
    """From −1 for the lowest to 1 for the highest."""
    return np.linspace(-1, 1, len(values))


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
