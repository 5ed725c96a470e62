"""An imitator's weight on each of its experts."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ray_imitation.game.channels import spoken
from ray_imitation.game.world import Messages

Floats = NDArray[np.float64]


def symbol_matches(messages: Messages, expert: Messages, end_symbol: bool) -> tuple[Floats, Floats]:
    """For each object: the symbols that are the expert's, and how many the expert says."""
    ours, theirs = (spoken(m) if end_symbol else np.ones_like(m) for m in (messages, expert))
    return ((messages == expert) * ours * theirs).sum(1), theirs.sum(1)


def sender_weights(
    messages: Messages,
    experts: Sequence[Messages],
    vocab_size: int,
    ties: str = "split",
    end_symbol: bool = False,
) -> tuple[Floats, float]:
    """Each expert's share of the objects, and the share that matched none above chance."""
    counts = [symbol_matches(messages, expert, end_symbol) for expert in experts]
    matches = np.stack([right / length for right, length in counts])
    best = matches.max(0)
    matched = best > 1 / vocab_size
    winners = (matches == best)[:, matched]
    if ties == "lowest":
        winners &= winners.cumsum(0) == 1
    return normalised((winners / winners.sum(0)).sum(1)), float(1 - matched.mean())


def normalised(amounts: Floats) -> Floats:
    total = amounts.sum()
    return amounts / total if total > 0 else np.full(len(amounts), math.nan)
