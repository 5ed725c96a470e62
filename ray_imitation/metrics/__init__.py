"""Measures of a language, on arrays, lists or tensors. Imports only NumPy and RapidFuzz."""

from ray_imitation.metrics.disentanglement import bosdis, context_independence, posdis
from ray_imitation.metrics.strings import DoubtfulInputWarning
from ray_imitation.metrics.topographic import topsim
from ray_imitation.metrics.undefined import UndefinedMeasureWarning

__all__ = [
    "DoubtfulInputWarning",
    "UndefinedMeasureWarning",
    "bosdis",
    "context_independence",
    "posdis",
    "topsim",
]
