"""An imitator's weight on each of its experts."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Messages = NDArray[np.int16]


def sender_weights(
    messages: Messages, experts: Sequence[Messages], vocab_size: int, ties: str = "split"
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
