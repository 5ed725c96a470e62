"""Which experts an imitator followed. Experts are in ascending rank throughout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def sender_weights(
    messages: NDArray[Any], experts: Sequence[NDArray[Any]], vocab_size: int, ties: str = "split"
) -> tuple[Floats, float]:
    """Each expert's share of the objects, and the share that matched none above chance."""
    matches = np.stack([(messages == expert).sum(1) for expert in experts])
    best = matches.max(0)
    matched = best * vocab_size > messages.shape[1]
    winners = (matches == best)[:, matched]
    if ties == "lowest":
        winners &= winners.cumsum(0) == 1
    return normalised((winners / winners.sum(0)).sum(1)), float(1 - matched.mean())


def normalised(amounts: Floats) -> Floats:
    total = amounts.sum()
    return amounts / total if total > 0 else np.full(len(amounts), math.nan)


def weight_statistics(weights: Floats, topsims: Floats) -> dict[str, float]:
    if len(weights) < 2 or np.isnan(weights).any():
        names = ("selection", "entropy", "skew", "skew_as_printed", "topsim_gain")
        return dict.fromkeys(names, math.nan)
    used = weights[weights > 0]
    return {
        "selection": float(weights @ np.linspace(-1, 1, len(weights))),
        "entropy": float(used @ np.log2(1 / used)),
        "skew": skewness(np.arange(len(weights), dtype=float), weights),
        "skew_as_printed": skewness(weights),
        "topsim_gain": float(weights @ topsims - topsims.mean()),
    }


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
