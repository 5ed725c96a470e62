"""A table in two forms: numbers at full precision, and text for a reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import pandas as pd

from ray_imitation.analysis import correlations
from ray_imitation.analysis.correlations import Correlation
from ray_imitation.analysis.intervals import Estimate, bootstrap_mean, complete_rows, mean_interval
from ray_imitation.analysis.settings import EASE_SETTING, MIXTURE_SETTING, Setting
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import interval, name_of, number, with_interval

Row = dict[str, Any]

STARS = (
    "Brackets: 95% bootstrap interval over experts. Stars: two-sided permutation p ≤ 0.01 (***), "
    "0.05 (**), 0.1 (*); none below 8 experts."
)
_HEADINGS = {
    "rank_by": "ranked by",
    "evaluate_every": "evaluated every",
    "condition": "objective",
}
# One that is the same in every row goes into the caption and not into a column.
_SETTING = dict.fromkeys([*MIXTURE_SETTING, *EASE_SETTING])


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    frame: pd.DataFrame
    display: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.title}\n\n{self.display.to_string(index=False)}\n\n{self.caption}\n"


class Rows:
    """Collects a table's rows in both forms. A key holds the columns that say what a row is."""

    def __init__(self, units: Units) -> None:
        self._units = units
        self._keys: list[Row] = []
        self._numbers: list[Row] = []
        self._text: list[Row] = []

    def add(self, key: Mapping[str, Any], numbers: Row, text: Row) -> None:
        self._keys.append({name: value for name, value in key.items() if name != "condition_order"})
        self._numbers.append(numbers)
        self._text.append(text)

    def table(self, title: str, caption: str) -> Table | None:
        if not self._keys:
            return None
        keys = pd.DataFrame(self._keys)
        frame = pd.concat([keys, self._axes(keys), pd.DataFrame(self._numbers)], axis=1)
        text = pd.DataFrame(self._text).fillna("")
        common = {
            name: keys[name][0] for name in _SETTING if name in keys and keys[name].nunique() == 1
        }
        if setting := str(Setting(**common)):
            caption += f" Setting: {setting}."
        display = pd.concat([_shown_keys(keys.drop(columns=list(common))), text], axis=1)
        return Table(title, caption, frame.loc[:, ~frame.columns.duplicated()], display)

    def _axes(self, keys: pd.DataFrame) -> pd.DataFrame:
        """A column for each setting that the sweep varies and that the key determines."""
        trials = self._units.trials
        by = [name for name in ("population", "variant", "condition") if name in keys]
        axes = [
            axis
            for axis in self._units.results.info.axes
            if by
            and axis in trials
            and axis not in keys
            and (
                trials[axis].astype(str).groupby([trials[name] for name in by]).nunique() <= 1
            ).all()
        ]
        if not axes:
            return pd.DataFrame(index=keys.index)
        return keys[by].merge(trials[[*by, *axes]].drop_duplicates(by), how="left", on=by)[axes]


def _shown_keys(keys: pd.DataFrame) -> pd.DataFrame:
    shown = keys.drop(columns=["objective", "entropy_coeff", "objective_options"], errors="ignore")
    for name in {"role", "ease", "measure", "outcome"} & set(shown):
        shown[name] = shown[name].map(name_of)
    return shown.astype(str).rename(columns=_HEADINGS)


def estimate_columns(prefix: str, estimate: Estimate) -> Row:
    return {prefix: estimate.value, f"{prefix}_low": estimate.low, f"{prefix}_high": estimate.high}


def correlation_columns(prefix: str, correlation: Correlation) -> Row:
    return {
        **estimate_columns(prefix, correlation),
        f"{prefix}_p": correlation.p,
        f"{prefix}_stars": correlation.stars,
    }


def correlation_text(correlation: Correlation) -> str:
    return with_interval(correlation, stars=correlation.stars)


def mean_cells(
    name: str, values: Sequence[float], heading: str, digits: int = 2
) -> tuple[Row, Row]:
    """A mean with both of its intervals."""
    estimate, (low, high) = mean_interval(values), bootstrap_mean(values)
    numbers = {
        name: estimate.value,
        f"{name}_t_low": estimate.low,
        f"{name}_t_high": estimate.high,
        f"{name}_bootstrap_low": low,
        f"{name}_bootstrap_high": high,
    }
    text = {
        heading: number(estimate.value, digits),
        "t interval": interval(estimate.low, estimate.high, digits),
        "bootstrap": interval(low, high, digits),
    }
    return numbers, text


def both_correlations(
    x: pd.Series, y: pd.Series, published: tuple[float, float | None] | None
) -> tuple[Row, Row]:
    """Spearman, and Pearson unless a value is censored or either side fails a normality test."""
    xs, ys = complete_rows(x, y)
    spearman, withheld = correlations.spearman(xs, ys), ""
    if (ys == float("inf")).any():
        withheld = "censored"
    elif correlations.normality(xs).rejected or correlations.normality(ys).rejected:
        withheld = "not normal"
    pearson = Correlation(n=len(xs)) if withheld else correlations.pearson(xs, ys)
    published_spearman, published_pearson = published or (nan, nan)
    numbers = {
        "n": spearman.n,
        **correlation_columns("spearman", spearman),
        **correlation_columns("pearson", pearson),
        "pearson_withheld": withheld,
        "published_spearman": published_spearman,
        "published_pearson": nan if published_pearson is None else published_pearson,
    }
    text = {
        "n": str(spearman.n),
        "ρ": correlation_text(spearman),
        "published ρ": number(published_spearman),
        "r": withheld or correlation_text(pearson),
        "published r": number(published_pearson),
    }
    return numbers, text
