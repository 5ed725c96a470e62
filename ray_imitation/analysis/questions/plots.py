"""Any column against any other, with intervals over the right unit."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from ray_imitation.analysis.questions.contrasts import mean_of
from ray_imitation.analysis.questions.sides import NoMatchError, answers, matching, shown
from ray_imitation.analysis.report.plot import (
    GUIDE,
    Kind,
    Panel,
    Plot,
    Series,
    Strip,
    category_style,
    plot_of,
    strips,
)
from ray_imitation.analysis.report.table import Cells
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.grouping import Runs, grouped
from ray_imitation.analysis.wording import name_of, setting_label
from ray_imitation.errors import InputError
from ray_imitation.spec.questions import PlotSection

MOST_EPOCHS = 50
MOST_PANELS = 24
_TIMES = ("epoch", "round")
_CURVE_OF = {"mean_accuracy": "accuracy", "imitator_topsim": "topsim"}


def plot_for(results: Results, asked: PlotSection, key: str = "plot") -> Plot:
    rows = answers(results, key, asked, lambda runs: _strips(runs, asked, results))
    plot = plot_of(
        asked.title or f"{name_of(asked.y)} by {name_of(asked.x)}",
        "Means with 95% intervals: for imitators over mixtures, allowing for experts that they "
        "share, and for experts and populations over seeds. Trials that differ in a setting are "
        "drawn apart."
        + f" A level band is for trials with no {name_of(asked.x)}."
        * (asked.x not in _TIMES),
        rows,
    )
    if plot is None:
        raise NoMatchError(
            f"{key}: nothing to draw, since every {asked.y} is censored or undefined"
        )
    return plot


@lru_cache(maxsize=1)  # the report, the terminal and `run_sweep` all ask for them
def sweep_plots(results: Results) -> tuple[dict[str, Plot | None], list[str]]:
    """The plots by name, and the faults."""
    plots: dict[str, Plot | None] = dict.fromkeys(results.info.plots)
    faults = []
    for name, asked in results.info.plots.items():
        try:
            plot = plot_for(results, asked, f"plots.{name}")
            plots[name] = replace(plot, title=asked.title or f"{name}: {plot.title}")
        except InputError as error:
            faults.append(str(error))
    return plots, faults


def contrasts_figure(contrasts: list[Cells]) -> Plot | None:
    """A panel for each metric, since two metrics do not share a scale."""
    found = []
    for metric in dict.fromkeys(row["metric"] for row in contrasts if row["n"]):
        rows = [row for row in reversed(contrasts) if row["n"] and row["metric"] == metric]
        names = [row["contrast"] for row in rows]
        labels = [
            name.replace("_", " ") + f": {row['conditions']}" * (names.count(name) > 1)
            for name, row in zip(names, rows, strict=True)
        ]
        estimates = [row["estimate"] for row in rows]
        x, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
        series = Series("estimates", x, range(len(rows)), (low, high), category_style(0))
        found.append(Strip([Panel("", name_of(metric), "", [series], labels, [(0, GUIDE)])]))
    return plot_of("Contrasts", "Estimates with their 95% intervals.", found)


def _strips(runs: Runs, asked: PlotSection, results: Results) -> list[Strip]:
    rows = matching(runs.rows, asked.where)
    if "kept_for_result" in rows and not rows["kept_for_result"].all():
        rows = rows[~rows["kept_for_result"]]
    if asked.x == "epoch":
        rows = _with_curves(rows, asked, results.curves)
    if asked.y not in rows or (rows := rows.dropna(subset=asked.y)).empty:
        raise NoMatchError(f"No trial has a value for {asked.y} by {asked.x}.")
    by_line, by_row = _drawn_apart(runs, asked, rows)
    titles = _labels(rows, [asked.panel] if asked.panel else [])
    rows = rows.assign(line=_labels(rows, by_line), title=titles, heading=_labels(rows, by_row))
    if rows["title"].nunique() > MOST_PANELS:
        raise InputError(f"panel: {asked.panel} has more than {MOST_PANELS} values")
    order = ["condition_order" if name == "condition" else name for name in by_line] or ["line"]
    lines = list(rows.sort_values(order, key=_sortable, kind="stable")["line"].unique())
    found = []
    for heading, of_setting in rows.groupby("heading", sort=False):
        titled = of_setting.groupby("title", sort=False)
        found += strips([_panel(runs, asked, title, one, lines) for title, one in titled], heading)
    return found


def _drawn_apart(runs: Runs, asked: PlotSection, rows: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that tell lines apart, and rows of panels, so that no point pools settings."""
    given = [
        name for name in (asked.x, asked.color, asked.panel) if name in (*runs.design, "study")
    ]
    varying: list[str] = []
    while more := runs.varying(rows, [*filter(None, given), *varying]):
        varying.append(min(more, key=lambda name: name in ("expert_set", "variant")))
    by_line = [asked.color] if asked.color else []
    if {asked.x, asked.panel} & set(runs.objective):
        several = rows["objective"].nunique() > 1 and "objective" not in given
        by_line += ["objective"] * several + [name for name in varying if name in runs.objective]
    elif rows["condition"].nunique() > 1:
        by_line = [*(name for name in by_line if name not in runs.objective), "condition"]
    if asked.by_expert and {"rank", "expert"}.isdisjoint([asked.color, asked.panel]):
        by_line += ["rank"] * (asked.x in (*_TIMES, *runs.design))
    # A heading names these even where they are constant.
    always = [name for name in ("role", "k", "epochs") if name in runs.design and name not in given]
    by_row: list[str] = [name for name in always if name in varying or rows[name].nunique() == 1]
    by_row += [name for name in varying if name not in (*runs.objective, *always)]
    return list(dict.fromkeys(by_line)), by_row


def _panel(
    runs: Runs, asked: PlotSection, title: str, rows: pd.DataFrame, lines: list[str]
) -> Panel:
    x, categories, series = rows[asked.x], [], []
    if x.dtype.kind not in "iuf":
        categories = list(x.map(shown).unique())
        side_by_side = (rows["line"].map(lines.index) - (len(lines) - 1) / 2) / max(
            10, 2 * len(lines)
        )
        x = x.map(shown).map(categories.index) + side_by_side
    kind: Kind = "line" if asked.x in runs.design and not categories else "points"
    for (index, level), own in rows.assign(x=x).groupby([rows["line"].map(lines.index), x.isna()]):
        points = [
            (key["x"], mean_of(runs.distinct(one), asked.y))
            for key, one in grouped(own.sort_values("x"), ["x"])
        ]
        if level:
            margin = abs(x.min() or 1) / 2 if x.nunique() == 1 else 0  # or it would have no width
            points = [(end, points[0][1]) for end in (x.min() - margin, x.max() + margin)]
        at, y, low, high = np.array([(at, e.value, e.low, e.high) for at, e in points]).T
        shape = "curve" if level or asked.x in _TIMES else kind
        series.append(Series(shape, at, y, (low, high), category_style(index), lines[index]))
    guides = []
    # An expert's or a population's `chance` is per object.
    if asked.y.endswith("accuracy" if runs.unit == "mixture" else "object_accuracy"):
        chances = rows["chance"].dropna().unique() if not asked.y.startswith("probe_") else []
        guides = [(chance, GUIDE) for chance in chances]
    labels = (asked.x_label or name_of(asked.x), asked.y_label or name_of(asked.y))
    return Panel(title, *labels, series, categories, guides)


def _with_curves(trials: pd.DataFrame, asked: PlotSection, curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each row and evaluation. Unless the plot is by expert, an imitator's accuracy is
    the mean over its experts.
    """
    y, curves = asked.y, curves[curves["trial"].isin(trials["trial"])]
    metric = pd.Series(_CURVE_OF.get(y, y), trials.index)
    if "rank_by" in trials:
        second = f"{y}_by_" + trials["rank_by"]
        stored = (curves["trial"] + curves["metric"]).unique()
        metric = second.where((trials["trial"] + second).isin(stored), metric)
    keys = ["trial", "metric", *["expert"] * asked.by_expert]
    means = curves.groupby([*keys, "epoch"], as_index=False)["value"].mean()
    rows = trials.assign(metric=metric).merge(means, on=keys)
    rows = rows.assign(**{y: rows["value"]})
    # An epoch that only some trials have would make the mean jump between sets of trials.
    cell = list(rows.filter(["setting", "role", "k", "condition"]))
    counts = rows.groupby([*cell, "epoch"], sort=False)["trial"].transform("nunique")
    rows = rows[counts == rows.groupby(cell, sort=False)["trial"].transform("nunique")]
    place = rows.groupby(cell, sort=False)["epoch"].rank(method="dense") - 1
    last = place.groupby([rows[name] for name in cell], sort=False).transform("max")
    return rows[(place % (last // MOST_EPOCHS + 1) == 0) | (place == last)]


def _labels(rows: pd.DataFrame, columns: list[str]) -> list[str]:
    values = list(map(tuple, rows[columns].astype(object).fillna("").to_numpy()))
    labels = {each: setting_label(dict(zip(columns, each, strict=True))) for each in set(values)}
    return [labels[each] for each in values]


def _sortable(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "iuf" else column.map(shown)
