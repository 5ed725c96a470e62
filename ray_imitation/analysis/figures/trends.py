"""Selection against the spread and the skew of a mixture's topsims."""

import numpy as np
import pandas as pd

from ray_imitation.analysis.figures.choices import in_rows, mixture_trials, one_per_objective
from ray_imitation.analysis.figures.plot import (
    Panel,
    Plot,
    Row,
    Series,
    Style,
    category_style,
    plot_of,
)
from ray_imitation.analysis.intervals import complete_rows, slope_interval
from ray_imitation.analysis.settings import MIXTURE_SETTING, by_setting
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import name_of, number

_POINTS = "A point is a mixture, ± 1 standard deviation over seeds."


def figure_4(units: Units) -> Plot | None:
    rows = []
    for setting, trials in by_setting(mixture_trials(units, "sender"), MIXTURE_SETTING):
        shown = _comparable(trials.dropna(subset="rank_spread"))
        x_label = f"spread of {name_of(setting.rank_by)}"
        for conditions in in_rows(list(shown)):
            for column in ("skew", "selection"):
                panels = [_fitted(name, shown[name], column, x_label) for name in conditions]
                rows.append(Row(panels, str(setting) if column == "skew" else "", share_y=True))
    return plot_of(
        "Figure 4. Skew and selection against the spread of the experts' topsims",
        f"Senders. {_POINTS} Spread is the standard deviation. As in the paper, one line is fitted "
        "through all k; claim 6 uses slopes within k.",
        rows,
    )


def figure_d2(units: Units) -> Plot | None:
    rows = []
    for setting, trials in by_setting(mixture_trials(units, "sender", 3), MIXTURE_SETTING):
        x_label = f"skew of {name_of(setting.rank_by)}"
        for condition, runs in _comparable(trials.dropna(subset="rank_skew")).items():
            panels = [
                Panel("", x_label, label, _points(_per_mixture(runs, "rank_skew", column)))
                for column, label in (
                    ("entropy", "entropy (bits)"),
                    ("skew", "skew of weights"),
                    ("selection", "selection"),
                )
            ]
            rows.append(Row(panels, f"{condition}, {setting}"))
    return plot_of(
        "Figure D.2. The shape of the weights against the skew of the experts' topsims",
        f"Senders, k ≥ 3. {_POINTS}",
        rows,
    )


def _comparable(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each objective's trials, on the mixtures that all of them have if those are enough."""
    runs = {name: trials[trials["condition"] == name] for name in one_per_objective(trials)}
    runs = {name: each for name, each in runs.items() if each["mixture"].nunique() >= 3}
    shared = set(trials["mixture"]).intersection(*(each["mixture"] for each in runs.values()))
    if len(shared) < 3:
        return runs
    return {name: each[each["mixture"].isin(shared)] for name, each in runs.items()}


def _per_mixture(trials: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    groups = trials.groupby(["k", "mixture"], as_index=False)
    return groups.agg(x=(x, "first"), y=(y, "mean"), deviation=(y, "std"))


def _points(mixtures: pd.DataFrame) -> list[Series]:
    return [
        Series("points", one["x"], one["y"], category_style(k - 2), f"k = {k}", one["deviation"])
        for k, one in mixtures.groupby("k")
    ]


def _fitted(condition: str, trials: pd.DataFrame, column: str, x_label: str) -> Panel:
    mixtures = _per_mixture(trials, "rank_spread", column)
    series, slope = _points(mixtures), slope_interval(mixtures["x"], mixtures["y"])
    if not np.isnan(slope.value):
        x, y = complete_rows(mixtures["x"], mixtures["y"])
        ends = np.array([x.min(), x.max()])
        series.append(Series("curve", ends, y.mean() + slope.value * (ends - x.mean()), Style()))
    title = f"{condition}: slope {number(slope.value)}, n = {slope.n}"
    return Panel(title, x_label, "skew of weights" if column == "skew" else column, series)
