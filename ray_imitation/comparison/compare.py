"""A replication's score table against the original's."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ray_imitation.comparison.agreement import Agreement, agreement, caution
from ray_imitation.comparison.scores import spellings
from ray_imitation.errors import InputError
from ray_imitation.metrics.reading import listed, name_key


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
    cv_star: float  # the mean over the cells, in percent
    cv_star_cells: dict[str, dict[str, float]]  # by row, then column
    threshold: float
    large_differences: tuple[Difference, ...]
    unmatched: dict[str, tuple[str, ...]]
    notices: tuple[str, ...]


def compare_tables(
    original: pd.DataFrame, replication: pd.DataFrame, threshold: float = 1.0, lowest: float = 0
) -> Comparison:
    """Match two frames by row and column name, ignoring letter case, and compare their cells.

    `lowest` is the lowest score on the scale. CV* takes the scores from there.
    """
    if not 0 <= threshold < math.inf:
        raise InputError(f"The threshold is {threshold}; give a finite number, 0 or more.")
    rows, lone_rows = _match(original.index, replication.index, "rows")
    columns, lone_columns = _match(original.columns, replication.columns, "columns")
    before, after = (_cells(table, rows, columns) for table in (original, replication))
    filled = np.isfinite(before) & np.isfinite(after)
    change = np.subtract(after, before, out=np.zeros_like(before), where=filled)
    deviation = float(abs(change[filled]).mean()) if filled.any() else math.nan
    scores = np.append(before[filled], after[filled])
    if lowest and not (scores >= lowest).all():
        raise InputError(
            f"The score {scores.min():g} is below the lowest of the scale, {lowest:g}."
        )
    # A mean of scores with both signs may be near 0, and a percentage of it means nothing.
    both_signs = (scores < 0).any() and (scores > 0).any()
    scale = abs(float(before[filled].mean())) if filled.any() and not both_signs else 0
    variation = _cv_star(before - lowest, after - lowest)
    if both_signs and not lowest:
        variation[:] = math.nan
    # Without the margin, 2.2 − 1.2 would count as more than 1.
    large = np.argwhere(abs(change) > threshold * (1 + 1e-9)).tolist()
    overall = agreement(before.ravel(), after.ravel())
    by_row = {name: agreement(before[at], after[at]) for at, name in enumerate(rows)}
    by_column = {name: agreement(before[:, at], after[:, at]) for at, name in enumerate(columns)}
    unmatched = lone_rows | lone_columns
    notices = [
        f"Left out, {place.replace('_', ' ')}: {listed(names)}."
        for place, names in unmatched.items()
        if names
    ]
    if gaps := [f"{rows[row]} / {columns[column]}" for row, column in np.argwhere(~filled)]:
        notices.append(f"Left out, cells without a score in one table or both: {listed(gaps)}.")
    notices += caution([overall, *by_row.values(), *by_column.values()])
    return Comparison(
        overall=overall,
        rows=by_row,
        columns=by_column,
        mean_absolute_deviation=deviation,
        relative_deviation=deviation / scale if scale else math.nan,
        cv_star=float(pd.Series(variation.ravel()).mean()),
        cv_star_cells=pd.DataFrame(variation, rows, columns).to_dict("index"),
        threshold=threshold,
        large_differences=tuple(
            Difference(rows[i], columns[j], before.item(i, j), after.item(i, j), change.item(i, j))
            for i, j in large
        ),
        unmatched=unmatched,
        notices=tuple(notices),
    )


def _cv_star(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """The small-sample coefficient of variation of two measurements, in percent."""
    deviation = abs(one - other) / math.sqrt(2)
    unbiased = deviation / math.sqrt(2 / math.pi)  # the constant c4 for a sample of 2
    mean = np.where(deviation == 0, 1, abs(one + other) / 2)  # two zeros do not vary
    with np.errstate(divide="ignore"):
        return 100 * (1 + 1 / (4 * 2)) * unbiased / mean


def _match(
    original: pd.Index, replication: pd.Index, kind: str
) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """The shared names, and the names that only one table has."""
    ours = spellings(original, f"The original's {kind}")
    theirs = spellings(replication, f"The replication's {kind}")
    return [ours[key] for key in ours if key in theirs], {
        f"{kind}_only_in_original": tuple(ours[key] for key in ours if key not in theirs),
        f"{kind}_only_in_replication": tuple(theirs[key] for key in theirs if key not in ours),
    }


def _cells(table: pd.DataFrame, rows: list[str], columns: list[str]) -> NDArray[np.float64]:
    keyed = table.rename(index=name_key, columns=name_key)
    return keyed.loc[map(name_key, rows), map(name_key, columns)].to_numpy(float, na_value=np.nan)
