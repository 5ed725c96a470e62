"""Any column against any other, with intervals over the right unit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ray_imitation.analysis.questions.columns import CURVES
from ray_imitation.analysis.questions.sources import NoMatchError, Source, answers, matching, shown
from ray_imitation.analysis.report.plot import (
    Panel,
    Plot,
    Series,
    Strip,
    category_style,
    plot_of,
    strips,
)
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.grouping import grouped
from ray_imitation.analysis.results.pairing import per_mixture
from ray_imitation.analysis.stats.mixed_model import mean_over
from ray_imitation.analysis.wording import name_of
from ray_imitation.errors import InputError
from ray_imitation.spec.questions import PlotSection

MOST_EPOCHS = 50
MOST_PANELS = 24
_CURVE_OF = {"mean_accuracy": "accuracy", "imitator_topsim": "topsim"}


def plot_for(results: Results, asked: PlotSection, key: str = "plot") -> Plot:
    rows = answers(results, key, asked, lambda source: _strips(source, asked, results), CURVES)
    plot = plot_of(
        f"{name_of(asked.y)} by {name_of(asked.x)}",
        "Means with 95% intervals: over mixtures, allowing for experts that they share, or for "
        "populations over seeds. Trials that differ in a setting are drawn apart. A level band is "
        f"for trials that have no {name_of(asked.x)}.",
        rows,
    )
    if plot is None:
        raise NoMatchError(
            f"{key}: nothing to draw, since every {asked.y} is censored or undefined"
        )
    return plot


def sweep_plots(results: Results) -> tuple[dict[str, Plot | None], list[str]]:
    """The plots by name, and the faults."""
    plots: dict[str, Plot | None] = dict.fromkeys(results.info.plots)
    faults = []
    for name, asked in results.info.plots.items():
        try:
            plot = plot_for(results, asked, f"plots.{name}")
            plots[name] = replace(plot, title=f"{name}: {plot.title}")
        except InputError as error:
            faults.append(str(error))
    return plots, faults


def _strips(source: Source, asked: PlotSection, results: Results) -> list[Strip]:
    rows = matching(source.rows, asked.where)
    if asked.x == "epoch":
        rows = _with_curves(rows, asked.y, results.curves)
    if asked.y not in rows or (rows := rows.dropna(subset=asked.y)).empty:
        raise NoMatchError(f"No trial has a value for {asked.y} by {asked.x}.")
    colours, panels = ([name] if name else [] for name in (asked.color, asked.panel))
    # What still varies gets lines of its own if it is the objective, and else rows of panels.
    given = [name for name in (asked.x, *colours, *panels) if name in (*source.design, "study")]
    apart: list[str] = []
    while varying := source.varying(rows, [*given, *apart]):
        apart.append(varying[0])
    by_objective = (
        set(source.objective) & {asked.x, *colours, *apart} and rows["condition"].nunique() > 1
    )
    if by_objective and asked.x not in source.objective:
        colours = [*(name for name in colours if name not in source.objective), "condition"]
    elif asked.x in source.objective[1:]:
        colours += ["objective"] if rows["objective"].nunique() > 1 else []
    colours = list(
        dict.fromkeys(
            [*colours, *(n for n in apart if n in source.objective and "condition" not in colours)]
        )
    )
    headed = [name for name in apart if name not in source.objective]
    headed += [
        n
        for n in ("role", "k", "epochs")
        if n in source.design and n not in {*given, *headed} and rows[n].nunique() == 1
    ]
    rows = rows.assign(
        line=_labels(rows, colours), title=_labels(rows, panels), heading=_labels(rows, headed)
    )
    lines = list(rows.sort_values(colours or "line", key=_sortable, kind="stable")["line"].unique())
    if rows["title"].nunique() > MOST_PANELS:
        raise InputError(f"panel: {asked.panel} has more than {MOST_PANELS} values")
    found = []
    for heading, of_setting in rows.groupby("heading", sort=False):
        drawn = [
            _panel(source, asked, title, one, lines)
            for title, one in of_setting.groupby("title", sort=False)
        ]
        found += strips(drawn, heading)
    return found


def _panel(
    source: Source, asked: PlotSection, title: str, rows: pd.DataFrame, lines: list[str]
) -> Panel:
    x, categories, series = rows[asked.x], [], []
    if x.dtype.kind not in "iuf":
        categories = list(x.map(shown).unique())
        x = x.map(shown).map(categories.index) + 0.1 * (
            rows["line"].map(lines.index) - (len(lines) - 1) / 2
        ) / max(1, len(lines) / 5)
    joined = not categories and asked.x in (*source.design, "epoch", "round")
    for (line, level), own in rows.assign(x=x).groupby(["line", x.isna()]):
        points = [
            (key["x"], mean_over(per_mixture(source.runs(one, asked.y), asked.y)))
            for key, one in grouped(own.sort_values("x"), ["x"])
        ]
        if level:
            margin = 0.5 if x.nunique() == 1 else 0  # or the band would have no width
            ends = (x.min() - margin * abs(x.min() or 1), x.max() + margin * abs(x.max() or 1))
            points = [(end, points[0][1]) for end in ends]
        at, y, low, high = np.array([(at, e.value, e.low, e.high) for at, e in points]).T
        style = category_style(lines.index(line))
        kind = "curve" if level or asked.x in ("epoch", "round") else "line" if joined else "points"
        series.append((lines.index(line), Series(kind, at, y, (low, high), style, line)))
    ordered = [each for _, each in sorted(series, key=lambda pair: pair[0])]
    return Panel(title, name_of(asked.x), name_of(asked.y), ordered, categories)


def _with_curves(trials: pd.DataFrame, y: str, curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial and evaluation. Accuracy is the mean over the trial's experts."""
    curves = curves[curves["trial"].isin(trials["trial"])]
    second_ranking = (trials["trial"] + f"{y}_by_" + trials["rank_by"]).isin(
        (curves["trial"] + curves["metric"]).unique()
    )
    metric = (f"{y}_by_" + trials["rank_by"]).where(second_ranking, _CURVE_OF.get(y, y))
    means = curves.groupby(["trial", "metric", "epoch"], as_index=False)["value"].mean()
    rows = trials.assign(metric=metric).merge(means, on=["trial", "metric"])
    rows = rows.assign(**{y: rows["value"]})
    # An epoch that only some trials have would make the mean jump between sets of trials.
    cell = ["setting", "role", "k", "condition"]
    counts = rows.groupby([*cell, "epoch"], sort=False)["trial"].transform("nunique")
    rows = rows[counts == rows.groupby(cell, sort=False)["trial"].transform("nunique")]
    place = rows.groupby(cell, sort=False)["epoch"].rank(method="dense") - 1
    last = place.groupby([rows[name] for name in cell], sort=False).transform("max")
    return rows[(place % (last // MOST_EPOCHS + 1) == 0) | (place == last)]


def _labels(rows: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    def label(column: str, value: object) -> str:
        if column in ("condition", "objective", "role", "study"):
            return name_of(str(value)) if column == "role" else str(value)
        return f"{name_of(column)} = {shown(value)}"

    return [
        ", ".join(map(label, columns, values)) for values in rows[list(columns)].to_numpy(object)
    ]


def _sortable(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "iuf" or column.name == "condition" else column.map(shown)
