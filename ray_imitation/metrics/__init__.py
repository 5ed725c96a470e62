"""Measures of a language, on arrays, lists or tensors. Imports neither torch, pandas nor Ray."""

from ray_imitation.metrics.functions import (
    DoubtfulInputWarning,
    UndefinedMeasureWarning,
    bosdis,
    context_independence,
    posdis,
    topsim,
)

__all__ = [
    "DoubtfulInputWarning",
    "UndefinedMeasureWarning",
    "bosdis",
    "context_independence",
    "posdis",
    "topsim",
]
