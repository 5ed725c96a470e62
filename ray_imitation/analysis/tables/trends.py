"""How selection changes with the spread and the skew of a mixture's topsims."""

from collections.abc import Iterator
from math import nan

import numpy as np
import pandas as pd

from ray_imitation.analysis.correlations import pearson, pearson_interval
from ray_imitation.analysis.intervals import (
    NOISE,
    Estimate,
    Floats,
    bootstrap,
    grouped_rows,
    slope_interval,
    slopes,
)
from ray_imitation.analysis.settings import MIXTURE_SETTING, grouped
from ray_imitation.analysis.tables.table import (
    Row,
    Rows,
    Table,
    correlation_columns,
    correlation_text,
    estimate_columns,
)
from ray_imitation.analysis.units import CONDITION, Units, sv_runs
from ray_imitation.analysis.wording import interval, number, with_interval


def spread_slopes(units: Units) -> Table | None:
    rows = Rows(units)
    for key, runs, supervised in _senders(units):
        for outcome in ("skew", "selection"):
            mixtures = runs.dropna(subset=["rank_spread", outcome])
            for fit in ("pooled", "within k")[: mixtures["k"].nunique()]:
                groups = mixtures["k"].to_numpy() * (fit == "within k")
                slope = slope_interval(mixtures["rank_spread"], mixtures[outcome], groups)
                if np.isnan(slope.value):
                    continue
                x, y, labels = grouped_rows(groups, mixtures["rank_spread"], mixtures[outcome])
                low, high = bootstrap(lambda a, b, at=labels: slopes(a, b, at), x, y, strata=labels)
                ratio = Estimate()
                if key["condition"] != "SV":
                    baseline = supervised.set_index("mixture")[outcome].reindex(mixtures["mixture"])
                    ratio = _ratio(mixtures["rank_spread"], mixtures[outcome], baseline, groups)
                rows.add(
                    {**key, "outcome": outcome, "fit": fit},
                    {"n": slope.n, "slope": slope.value, "t_low": slope.low, "t_high": slope.high}
                    | {"bootstrap_low": low, "bootstrap_high": high, "ratio_n": ratio.n}
                    | estimate_columns("ratio", ratio),
                    {
                        "n": str(slope.n),
                        "slope": number(slope.value),
                        "t interval": interval(slope.low, slope.high),
                        "bootstrap": interval(low, high),
                        "ratio to SV": with_interval(ratio, 1),
                    },
                )
    return rows.table(
        "Slopes on the spread of the experts' topsims",
        "Senders. Spread is the standard deviation of the column that ranks the mixture. The 95% "
        "intervals are over mixtures, which may share experts. The ratio uses the mixtures that "
        "both objectives have, with a bootstrap interval; it is given only where the t interval "
        "of SV's slope excludes 0, as it is otherwise unbounded. The paper pools k, and gives the "
        "ratio for skew as 6 in Figure 4 and about 8 in its text.",
    )


def skew_correlations(units: Units) -> Table | None:
    rows = Rows(units)
    for key, runs, _ in _senders(units):
        for k, mixtures in runs[runs["k"] > 2].groupby("k"):
            if mixtures["rank_skew"].count() < 3:
                continue
            numbers: Row = {"n": pearson_interval(mixtures["rank_skew"], mixtures["selection"]).n}
            text: Row = {"n": str(numbers["n"])}
            for outcome in ("selection", "entropy", "skew"):
                correlation = pearson(mixtures["rank_skew"], mixtures[outcome])
                numbers |= correlation_columns(outcome, correlation) | {
                    f"{outcome}_n": correlation.n
                }
                text[f"r with {outcome}"] = correlation_text(correlation)
            rows.add({**key, "k": k}, numbers, text)
    return rows.table(
        "Selection against the skew of the experts' topsims",
        "Senders. Pearson's r of the skew of the column that ranks the mixture with selection, and "
        "with the entropy and the skew of the weights. Brackets: 95% bootstrap interval over "
        "mixtures, which may share experts. Stars: two-sided permutation p ≤ 0.01 (***), "
        "0.05 (**), 0.1 (*); none below 8 mixtures.",
    )


def _senders(units: Units) -> Iterator[tuple[Row, pd.DataFrame, pd.DataFrame]]:
    senders = units.mixtures[units.mixtures["role"] == "sender"]
    for setting, rows in grouped(senders, MIXTURE_SETTING):
        for condition, runs in grouped(
            rows.sort_values("condition_order", kind="stable"), CONDITION
        ):
            yield setting | condition, runs, sv_runs(rows)


def _ratio(spread: pd.Series, ours: pd.Series, supervised: pd.Series, groups: Floats) -> Estimate:
    x, top, bottom, labels = grouped_rows(groups, spread, ours, supervised)
    denominator = slope_interval(x, bottom, labels)
    if not (denominator.low > NOISE or denominator.high < -NOISE):
        return Estimate(n=len(x))

    def ratio(xs: Floats, tops: Floats, bottoms: Floats) -> Floats:
        below = slopes(xs, bottoms, labels)
        return slopes(xs, tops, labels) / np.where(below != 0, below, nan)

    return Estimate(
        float(ratio(x, top, bottom)), *bootstrap(ratio, x, top, bottom, strata=labels), len(x)
    )
