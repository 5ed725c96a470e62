"""Spearman's and Pearson's correlation of two short series of scores."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from ray_imitation.stats.correlations import EXACT_UP_TO, correlation_p

SIGNIFICANCE = 0.05
TINY_N = 10

# A large table asks for thousands, and they depend only on the ties and the correlation.
_exact_ps: dict[tuple[float, ...], float] = {}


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
    if len(x) <= EXACT_UP_TO:
        rho_p = _exact_p(stats.rankdata(x), stats.rankdata(y))
    return Agreement(len(x), float(rho), float(rho_p), float(r), float(r_p))


def caution(agreements: Iterable[Agreement]) -> list[str]:
    tiny = any(not each.reason and each.n < TINY_N for each in agreements)
    return [f"Correlations with n below {TINY_N} are rough: one score can change them."] * tiny


def starred(value: float, p: float, digits: int = 3) -> str:
    return "-" if math.isnan(value) else f"{value:z.{digits}f}{'*' if p <= SIGNIFICANCE else ''}"


def _exact_p(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    # SciPy's approximation gives p = 0 to three scores in order, which chance does 1 time in 3.
    key = (*np.sort(x).tolist(), *np.sort(y).tolist(), float(x @ y))
    if key not in _exact_ps:
        _exact_ps[key] = correlation_p(x, y)
    return _exact_ps[key]
