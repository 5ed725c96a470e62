"""How fast one expert is imitated, and what predicts it: Tables 1 and C.1."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ray_imitation.analysis import published
from ray_imitation.analysis.correlations import partial_spearman, spearman
from ray_imitation.analysis.intervals import complete_rows
from ray_imitation.analysis.settings import EASE_SETTING, grouped
from ray_imitation.analysis.tables.table import (
    STARS,
    Row,
    Rows,
    Table,
    both_correlations,
    correlation_columns,
    correlation_text,
    mean_cells,
)
from ray_imitation.analysis.units import CONDITION, Units
from ray_imitation.analysis.wording import MISSING, name_of, number, span

_CENSORING = (
    "An expert is censored if any seed never reached the threshold; it then ranks last for ρ, "
    "and r is not given."
)


def table_1(units: Units) -> Table | None:
    return _correlations(units, ["topsim"]).table(
        "Table 1. Topsim and the speed of imitation",
        f"Spearman's ρ and Pearson's r across experts, after averaging over seeds. "
        f"{_definitions(units)} {_CENSORING} {STARS}",
    )


def table_c1(units: Units) -> Table | None:
    """The display has the paper's layout. The CSV has a row per pair, with intervals."""
    long = _correlations(units, units.measures).table("", "")
    if long is None:
        return None
    wide = Rows(units)
    for key, pairs in grouped(long.frame, [*EASE_SETTING, "condition"]):
        for measure, cells in pairs.groupby("measure", sort=False):
            for statistic, symbol in (("spearman", "ρ"), ("pearson", "r")):
                text = {
                    _heading(cell): _beside(cell, statistic) for cell in cells.to_dict("records")
                }
                counts = cells["n"].unique()
                wide.add(
                    {**key, "measure": measure},
                    {},
                    {"n": span(counts), "": symbol, **text},
                )
        counts = pairs.loc[pairs.groupby(["role", "ease"], sort=False)["n"].idxmax()]
        censored = {
            _heading(cell): str(cell["censored"])
            for cell in counts.to_dict("records")
            if cell["ease"] != "sol"
        }
        wide.add({**key, "measure": "censored experts"}, {}, censored)
    laid_out = wide.table(
        "Table C.1. Every measure and the speed of imitation",
        "Spearman's ρ and Pearson's r across experts, with the published value in parentheses. "
        f"S is the Sender and R the Receiver. {_CENSORING} Stars are as in Table 1; the CSV file "
        "has the bootstrap intervals and p-values.",
    )
    return laid_out and replace(laid_out, frame=long.frame)


def ease_given_accuracy(units: Units) -> Table | None:
    rows = Rows(units)
    for key, experts in _columns(units):
        columns = ("expert_topsim", key["ease"], "expert_validation_object_accuracy")
        topsim, ease, accuracy = complete_rows(*(experts[column] for column in columns))
        if len(topsim):
            plain, partial = spearman(topsim, ease), partial_spearman(topsim, ease, accuracy)
            counts = {"n": plain.n, "censored": int(np.isinf(ease).sum())}
            rows.add(
                key,
                counts
                | correlation_columns("spearman", plain)
                | correlation_columns("partial", partial),
                {name: str(count) for name, count in counts.items()}
                | {"ρ": correlation_text(plain), "partial ρ": correlation_text(partial)},
            )
    return rows.table(
        "Topsim and the speed of imitation, with the experts' accuracy held constant",
        "Not in the paper. The partial ρ is what remains of topsim's rank correlation once the "
        f"rank of validation accuracy per object is regressed out of both sides. {STARS}",
    )


def ease_summary(units: Units) -> Table | None:
    rows = Rows(units)
    for key, experts in _columns(units):
        values = experts[key["ease"]].dropna()
        censored = int(np.isinf(values).sum())
        runs = int(experts[f"{key['ease']}_censored_runs"].sum()) if key["ease"] != "sol" else 0
        digits = 3 if key["ease"] == "sol" else 1
        # The mean of those that happened to arrive would be too small.
        numbers, text = mean_cells("mean", [] if censored else values, "mean", digits)
        median = float(np.median(values)) if len(values) else np.nan
        rows.add(
            key,
            {"n": len(values), "runs": experts["seeds"].sum(), "censored": censored}
            | {
                "censored_runs": runs,
                "median": median if np.isfinite(median) else np.nan,
                **numbers,
            },
            {
                "n": str(len(values)),
                "seeds": span(experts["seeds"]),
                "censored": str(censored),
                "censored runs": f"{runs} of {experts['seeds'].sum()}",
                "median": "censored" if np.isinf(median) else number(median, digits),
                **text,
            },
        )
    return rows.table(
        "How long imitation takes",
        f"Over experts, with 95% intervals for the mean. {_definitions(units)} No mean is given "
        "where an expert is censored.",
    )


def _columns(units: Units) -> Iterator[tuple[Row, pd.DataFrame]]:
    ordered = units.ease.sort_values("condition_order", ascending=False, kind="stable")
    ordered = ordered.sort_values(
        "population", key=lambda c: c.map(units.populations.index), kind="stable"
    )
    for key, experts in grouped(ordered, [*EASE_SETTING, *CONDITION, "role"]):
        for ease in (*units.times, "sol"):
            yield {**key, "ease": ease}, experts


def _correlations(units: Units, measures: Sequence[str]) -> Rows:
    rows = Rows(units)
    for key, experts in _columns(units):
        for measure in measures:
            values, ease = experts[f"expert_{measure}"], experts[key["ease"]]
            if values.isna().all() and measure != "topsim":
                continue
            theirs = published.EASE_CORRELATIONS.get(
                (key["condition"], key["role"], key["ease"], measure)
            )
            numbers, text = both_correlations(values, ease, theirs)
            censored = int(np.isinf(ease[values.notna()]).sum())
            rows.add(
                {**key, "measure": measure} if len(measures) > 1 else key,
                {"n": numbers["n"], "censored": censored, **numbers},
                {"n": text["n"], "censored": str(censored), **text},
            )
    return rows


def _definitions(units: Units) -> str:
    cutoff = units.results.info.sol_cutoff
    end = f"epoch {cutoff:,}, or the last if that is earlier" if cutoff else "the last epoch"
    return (
        "T is the first epoch at that validation accuracy. SOL is the area under the accuracy "
        f"curve up to {end}, divided by that epoch."
    )


def _heading(cell: Row) -> str:
    return f"{name_of(cell['ease'])}, {cell['role'][0].upper()}"


def _beside(cell: Row, statistic: str) -> str:
    ours = number(cell[statistic]) + cell[f"{statistic}_stars"]
    theirs = number(cell[f"published_{statistic}"])
    return ours if theirs == MISSING else f"{ours} ({theirs})"
