"""The two ways of imitating that the paper compares."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ray_imitation.analysis.results.grouping import SUPERVISED, grouped

LARGEST_RF_COEFF = 0.1


def cells(
    trials: pd.DataFrame, role: str
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """For each setting, k and set of options: the reinforce runs, and the supervised ones."""
    for key, rows in grouped(trials[trials["role"] == role], ["setting", "k"]):
        for options, runs in grouped(rows[rows["objective"] == "reinforce"], ["objective_options"]):
            yield key | options, runs, supervised(rows)


def arms(trials: pd.DataFrame, role: str) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    for key, rows in grouped(supervised(trials[trials["role"] == role]), ["setting", "k"]):
        yield "SV", key, rows
    for key, reinforced, _ in cells(trials, role):
        if len(rows := small_coeffs(reinforced)):
            yield "RF", key, rows


def supervised(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["condition"] == SUPERVISED]


def small_coeffs(reinforced: pd.DataFrame) -> pd.DataFrame:
    """Those that count as RF."""
    return reinforced[reinforced["entropy_coeff"] <= LARGEST_RF_COEFF]
