"""A replication's score table against the original's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ray_imitation.comparison.agreement import TINY_N, Agreement, agreement
from ray_imitation.comparison.matching import positions_by_name, summary_notices
from ray_imitation.errors import InputError
from ray_imitation.tabular.names import listed


@dataclass(frozen=True)
class Difference:
    row: str
    column: str
    original: float
    replication: float
    difference: float


@dataclass(frozen=True)
class Comparison:
    """Over the cells that both tables fill. `notices` says in words what was left out."""

    overall: Agreement
    rows: dict[str, Agreement]
    columns: dict[str, Agreement]
    mean_absolute_deviation: float
    relative_deviation: float
    threshold: float
    large_differences: tuple[Difference, ...]
    unmatched: dict[str, tuple[str, ...]]
    notices: tuple[str, ...]


def compare_tables(
    original: pd.DataFrame, replication: pd.DataFrame, threshold: float = 1.0
) -> Comparison:
    """Match two frames by row and column name, ignoring letter case, and compare their cells."""
    if not 0 <= threshold < math.inf:
        raise InputError(f"The threshold is {threshold}; give a finite number, 0 or more.")
    rows, our_rows, their_rows, lone_rows = _match(original.index, replication.index, "rows")
    columns, ours, theirs, lone = _match(original.columns, replication.columns, "columns")
    before = original.iloc[our_rows, ours].to_numpy(dtype=float, na_value=np.nan)
    after = replication.iloc[their_rows, theirs].to_numpy(dtype=float, na_value=np.nan)
    filled = np.isfinite(before) & np.isfinite(after)
    change = np.subtract(after, before, out=np.zeros_like(before), where=filled)
    deviation = float(abs(change[filled]).mean()) if filled.any() else math.nan
    scale = abs(float(before[filled].mean())) if filled.any() else 0
    # Without the margin, 2.2 − 1.2 would count as more than 1.
    large = np.argwhere(abs(change) > threshold * (1 + 1e-9)).tolist()
    overall = agreement(before.ravel(), after.ravel())
    by_row = {name: agreement(before[at], after[at]) for at, name in enumerate(rows)}
    by_column = {name: agreement(before[:, at], after[:, at]) for at, name in enumerate(columns)}
    unmatched = lone_rows | lone
    notices = [
        f"Left out, {place.replace('_', ' ')}: {listed(names)}."
        for place, names in unmatched.items()
        if names
    ]
    if gaps := [f"{rows[row]} / {columns[column]}" for row, column in np.argwhere(~filled)]:
        notices.append(f"Left out, cells without a score in one table or both: {listed(gaps)}.")
    notices += summary_notices([*rows, *columns])
    if any(not a.reason and a.n < TINY_N for a in (overall, *by_row.values(), *by_column.values())):
        notices.append(f"Correlations with n below {TINY_N} are rough: one score can turn them.")
    return Comparison(
        overall=overall,
        rows=by_row,
        columns=by_column,
        mean_absolute_deviation=deviation,
        relative_deviation=deviation / scale if scale else math.nan,
        threshold=threshold,
        large_differences=tuple(
            Difference(rows[i], columns[j], before.item(i, j), after.item(i, j), change.item(i, j))
            for i, j in large
        ),
        unmatched=unmatched,
        notices=tuple(notices),
    )


def _match(
    original: pd.Index, replication: pd.Index, kind: str
) -> tuple[list[str], list[int], list[int], dict[str, tuple[str, ...]]]:
    """The shared names, their positions in each table, and the names that only one has."""
    ours = positions_by_name(original, f"The original's {kind}")
    theirs = positions_by_name(replication, f"The replication's {kind}")
    shared = [key for key in ours if key in theirs]
    unmatched = {
        f"{kind}_only_in_{side}": tuple(
            str(names[at]) for key, at in own.items() if key not in other
        )
        for side, names, own, other in (
            ("original", original, ours, theirs),
            ("replication", replication, theirs, ours),
        )
    }
    names = [str(original[ours[key]]) for key in shared]
    return names, [ours[key] for key in shared], [theirs[key] for key in shared], unmatched
