"""Spearman's and Pearson's correlation of two short series of scores."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

SIGNIFICANCE = 0.05
TINY_N = 10
_MAX_EXACT_N = 8


@dataclass(frozen=True)
class Agreement:
    """Two-sided p-values. Where the correlations are NaN, `reason` says why."""

    n: int
    spearman: float = math.nan
    spearman_p: float = math.nan
    pearson: float = math.nan
    pearson_p: float = math.nan
    reason: str | None = None


def agreement(first: ArrayLike, second: ArrayLike) -> Agreement:
    """Over the positions at which both have a score."""
    pairs = np.array([first, second], dtype=float)
    x, y = pairs[:, np.isfinite(pairs).all(axis=0)]
    if len(x) < 3:
        return Agreement(len(x), reason="fewer than 3 pairs of scores")
    if any(np.ptp(scores) <= 1e-12 * abs(scores).max() for scores in (x, y)):
        return Agreement(len(x), reason="the scores on one side are all equal")
    rho, rho_p = stats.spearmanr(x, y)
    r, r_p = stats.pearsonr(x, y)
    if len(x) <= _MAX_EXACT_N:
        rho_p = _exact_spearman_p(x, y)
    return Agreement(len(x), float(rho), float(rho_p), float(r), float(r_p))


def starred(value: float, p: float, digits: int = 3) -> str:
    return "-" if math.isnan(value) else f"{value:z.{digits}f}{'*' if p <= SIGNIFICANCE else ''}"


def _exact_spearman_p(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    # SciPy's approximation gives p = 0 to three scores in order, which chance does 1 time in 3.
    x_ranks, y_ranks = (stats.rankdata(scores) - (len(x) + 1) / 2 for scores in (x, y))
    return float(np.mean(abs(y_ranks[_orders(len(x))] @ x_ranks) >= abs(x_ranks @ y_ranks)))


@cache
def _orders(n: int) -> NDArray[np.intp]:
    return np.array(list(permutations(range(n))))
