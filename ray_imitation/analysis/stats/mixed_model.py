"""Estimates over mixtures, with the expert as the unit.

Mixtures that share an expert are not independent, so the model is y = X·β + Z·u + e, where u is one
random effect for each expert. Each function takes a frame with a row per mixture: its value in `y`,
and its row of Z in `loadings`, by expert. Where no expert is shared, the intervals are Student's.
"""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from ray_imitation.analysis.stats.intervals import LEVEL, NOISE, Estimate, Floats, t_interval

# Below this, as when every mixture holds the same two experts, an interval would span thousands.
LEAST_FREEDOM = 0.5


class Fit(NamedTuple):
    """The last coefficient of β."""

    value: float = nan
    variance: float = nan
    freedom: float = nan


def mean_over(mixtures: pd.DataFrame) -> Estimate:
    return slope_over(mixtures, [])


def slope_over(
    mixtures: pd.DataFrame, predictors: Sequence[str], constant: bool = True, level: float = LEVEL
) -> Estimate:
    """The slope on the last of `predictors`, with the others held constant."""
    rows = mixtures.dropna(subset=["y", *predictors])
    return t_interval(*fit_rows(rows, predictors, constant), len(rows), level)


def difference_between(mixtures: pd.DataFrame) -> Estimate:
    """The mean where `side` is 1 minus the mean where it is 0, for sides that cannot be paired."""
    of, minus = (mixtures[mixtures["side"] == side] for side in (1, 0))
    if set().union(*of["loadings"]) & set().union(*minus["loadings"]):
        return slope_over(mixtures, ["side"])
    # With no expert in common, each side keeps its own variance, as in Welch's test.
    first, second = fit_rows(of), fit_rows(minus)
    variance = first.variance + second.variance
    uncertainty = first.variance**2 / first.freedom + second.variance**2 / second.freedom
    freedom = variance**2 / uncertainty if uncertainty else len(mixtures) - 2
    return t_interval(first.value - second.value, variance, freedom, len(mixtures))


def fit_rows(rows: pd.DataFrame, predictors: Sequence[str] = (), constant: bool = True) -> Fit:
    columns = [np.ones(len(rows))] * constant + [rows[name].to_numpy(float) for name in predictors]
    return fit(rows["y"].to_numpy(float), np.column_stack(columns), loadings_of(rows))


def loadings_of(rows: pd.DataFrame) -> Floats:
    experts = list(dict.fromkeys(name for row in rows["loadings"] for name in row))
    z = [[row.get(name, 0) for name in experts] for row in rows["loadings"]]
    return np.nan_to_num(np.array(z, float).reshape(len(rows), len(experts)))


def independent(mixtures: pd.DataFrame) -> bool:
    """Whether no expert bears on two of them."""
    return bool(((abs(loadings_of(mixtures)) > NOISE).sum(0) <= 1).all())


def fit(y: Floats, x: Floats, z: Floats) -> Fit:
    """By restricted maximum likelihood, with Satterthwaite's degrees of freedom."""
    n, p = x.shape
    if n < p or not np.isfinite(y).all() or np.linalg.matrix_rank(x, tol=NOISE) < p:
        return Fit()
    exact = np.linalg.lstsq(x, y)[0]
    if n == p or np.allclose(x @ exact, y, rtol=0, atol=1e-12):
        return Fit(exact[-1], 0.0, n - p or nan)
    # In the eigenvectors of Z·Zᵀ, row i is independent, with the variance σ²·(1 + ratio·spread[i]).
    spread, basis = np.linalg.eigh(z @ z.T)
    spread, x, y = spread.clip(0), basis.T @ x, basis.T @ y
    coarse = _likeliest(np.geomspace(1e-3, 1e3, 61), spread, x, y)
    ratio = _likeliest((coarse * np.geomspace(0.8, 1.25, 91)).clip(1e-3, 1e3), spread, x, y)

    precision = 1 / (1 + ratio * spread)
    covariance = np.linalg.inv((x.T * precision) @ x)
    estimator = covariance @ (x.T * precision)
    projection = np.diag(precision) - (x.T * precision).T @ estimator
    parts = np.stack([spread, np.ones(n)])  # of each row's variance: the experts', and the noise's
    gradient = parts @ estimator[-1] ** 2
    information = parts @ projection**2 @ parts.T / 2
    uncertainty = gradient @ np.linalg.pinv(information, rcond=1e-12) @ gradient
    freedom = min(2 * covariance[-1, -1] ** 2 / uncertainty, n - p)
    variance = covariance[-1, -1] * (y @ projection @ y) / (n - p)
    return Fit(estimator[-1] @ y, variance, freedom if freedom >= LEAST_FREEDOM else nan)


def _likeliest(ratios: Floats, spread: Floats, x: Floats, y: Floats) -> float:
    """Where the data cannot tell the ratios apart, the largest, which has the widest interval."""
    precision = 1 / (1 + ratios[:, None] * spread)
    weighted = x.T * precision[:, None, :]
    beta = np.linalg.solve(weighted @ x, (weighted @ y)[..., None])[..., 0]
    squares = np.sum(precision * (y - beta @ x.T) ** 2, axis=1)
    deviance = (len(y) - x.shape[1]) * np.log(squares) - np.log(precision).sum(1)
    deviance += np.linalg.slogdet(weighted @ x)[1]
    return float(ratios[deviance <= deviance.min() + 1e-7][-1])
