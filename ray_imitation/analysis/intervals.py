"""95% intervals for means and slopes, as pure functions on arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

Floats = NDArray[np.float64]
Labels = NDArray[np.intp]

LEVEL = 0.95
UPPER_QUANTILE = (1 + LEVEL) / 2
SEED = 0
BOOTSTRAP_RESAMPLES = 2000
# With fewer units there are so few distinct resamples that the percentiles mean nothing.
BOOTSTRAP_MINIMUM = 5
# Differences below this are rounding error: the skew of two values comes out near 1e-15.
NOISE = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A value, its interval and its number of units. What cannot be computed is NaN."""

    value: float = nan
    low: float = nan
    high: float = nan
    n: int = 0


def complete_rows(*columns: ArrayLike) -> list[Floats]:
    """The columns without the rows in which any of them is NaN."""
    arrays = [np.asarray(column, dtype=float) for column in columns]
    keep = ~np.isnan(arrays).any(axis=0)
    return [array[keep] for array in arrays]


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean with Student's t interval."""
    (sample,) = complete_rows(values)
    n = len(sample)
    if n < 2:
        return Estimate(float(sample[0]) if n else nan, n=n)
    return _t_interval(sample.mean(), sample.std(ddof=1) / np.sqrt(n), n - 1, n)


def slope_interval(x: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """The least-squares slope with its t interval. Each of `groups` has its own intercept."""
    xs, ys, labels = grouped_rows(groups, x, y)
    n = len(xs)
    slope = float(slopes(xs, ys, labels)) if n else nan
    freedom = n - len(np.unique(labels)) - 1
    if np.isnan(slope) or freedom < 1:
        return Estimate(slope, n=n)
    xs, ys = centred(xs, labels), centred(ys, labels)
    error = np.sqrt(np.sum((ys - slope * xs) ** 2) / freedom / np.sum(xs**2))
    return _t_interval(slope, error, freedom, n)


def grouped_rows(groups: ArrayLike | None, *columns: ArrayLike) -> list[NDArray[Any]]:
    """The complete rows of each column, then their groups' numbers.

    A row that is alone in its group says nothing about a trend within groups, and is left out.
    """
    if groups is None:
        arrays = complete_rows(*columns)
        return [*arrays, np.zeros(len(arrays[0]), dtype=np.intp)]
    *arrays, codes = complete_rows(*columns, np.unique(np.asarray(groups), return_inverse=True)[1])
    labels = codes.astype(np.intp)
    keep = np.bincount(labels)[labels] > 1
    return [array[keep] for array in (*arrays, labels)]


def centred(values: Floats, labels: Labels) -> Floats:
    """`values` minus their group's mean, along the last axis."""
    result = values.copy()
    for label in np.unique(labels):
        members = labels == label
        result[..., members] -= values[..., members].mean(axis=-1, keepdims=True)
    return result


def slopes(x: Floats, y: Floats, labels: Labels) -> Floats:
    """The slope within groups, along the last axis; NaN where x does not vary."""
    x, y = centred(x, labels), centred(y, labels)
    squares = np.sum(x * x, axis=-1)
    return np.sum(x * y, axis=-1) / np.where(squares > NOISE**2, squares, nan)


def bootstrap(
    statistic: Callable[..., Floats], *columns: Floats, strata: Labels | None = None
) -> tuple[float, float]:
    """A seeded percentile interval over rows. `statistic` reduces the last axis.

    SciPy's version gives NaN as soon as one resample is constant, which is common in a column
    of censored times. Here such resamples are left out, unless they are over a tenth of all.
    """
    n = len(columns[0])
    if n < BOOTSTRAP_MINIMUM:
        return nan, nan
    generator = np.random.default_rng(SEED)
    labels = np.zeros(n, dtype=np.intp) if strata is None else strata
    rows = np.empty((BOOTSTRAP_RESAMPLES, n), dtype=np.intp)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        rows[:, members] = generator.choice(members, (BOOTSTRAP_RESAMPLES, len(members)))
    values = statistic(*(column[rows] for column in columns))
    defined = values[np.isfinite(values)]
    if len(defined) < 0.9 * BOOTSTRAP_RESAMPLES:
        return nan, nan
    low, high = np.quantile(defined, [1 - UPPER_QUANTILE, UPPER_QUANTILE])
    return float(low), float(high)


def bootstrap_mean(values: ArrayLike) -> tuple[float, float]:
    return bootstrap(lambda sample: sample.mean(axis=-1), *complete_rows(values))


def _t_interval(value: float, error: float, freedom: int, n: int) -> Estimate:
    margin = stats.t.ppf(UPPER_QUANTILE, freedom) * error
    return Estimate(float(value), float(value - margin), float(value + margin), n)
