"""Cells and sentences that several tables have."""

from collections.abc import Iterable, Sequence
from math import inf, nan

import pandas as pd

from ray_imitation.analysis.report.table import Cells
from ray_imitation.analysis.trial_statistics import scale_of
from ray_imitation.stats.correlations import Correlation, normality, pearson, spearman
from ray_imitation.stats.intervals import (
    Mean,
    Scale,
    bootstrap_mean,
    complete_rows,
    mean_interval,
)
from ray_imitation.stats.mixed_model import independent, mean_over

STARS = (
    "Brackets: 95% bootstrap interval over experts. Stars: two-sided permutation p ≤ 0.01 (***), "
    "0.05 (**), 0.1 (*); none below 8 experts."
)
OVER_MIXTURES = "Seeds are averaged first. The 95% intervals allow for experts that mixtures share."
CORRELATIONS = ("n", "spearman", "published_spearman", "pearson", "published_pearson")


def mean_of_experts(values: Sequence[float], column: str) -> Mean:
    estimate = mean_interval(values).within(scale_of(column))
    return Mean(**vars(estimate), bootstrap=bootstrap_mean(values))


def mean_of_mixtures(mixtures: pd.DataFrame, scale: Scale) -> Mean:
    """A bootstrap is valid, and given, only where no expert is shared."""
    resampled = bootstrap_mean(mixtures["y"] if independent(mixtures) else [])
    return Mean(**vars(mean_over(mixtures).within(scale)), bootstrap=resampled)


def why_no_pearson(*columns: Iterable[float]) -> str:
    if any(inf in list(column) for column in columns):
        return "censored"
    return "not normal" if any(normality(list(column)).rejected for column in columns) else ""


def correlations(x: pd.Series, y: pd.Series, published: tuple[float, float | None] | None) -> Cells:
    xs, ys = complete_rows(x, y)
    withheld, (their_rho, their_r) = why_no_pearson(xs, ys), published or (nan, nan)
    return {
        "n": len(xs),
        "spearman": spearman(xs, ys),
        "pearson": Correlation() if withheld else pearson(xs, ys),
        "pearson_withheld": withheld,
        "published_spearman": their_rho,
        "published_pearson": nan if their_r is None else their_r,
    }
