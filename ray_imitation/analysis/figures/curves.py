"""Accuracy and topsim during imitation."""

import pandas as pd

from ray_imitation.analysis.figures import choices
from ray_imitation.analysis.report import plot
from ray_imitation.analysis.report.plot import (
    Panel,
    Plot,
    Series,
    Style,
    plot_of,
    summarised,
)
from ray_imitation.analysis.results.aggregate import AggregatedResults
from ray_imitation.analysis.wording import name_of, number


def figure_c1(data: AggregatedResults) -> Plot | None:
    curves, rows = data.results.curves.query("metric == 'topsim'"), []
    trials = choices.trials_of(data, "sender", 1, 1)
    trials = trials[trials["trial"].isin(curves["trial"])]
    for setting, of_setting in trials.groupby("setting", sort=False):
        topsims = (
            choices.weights_of(data, of_setting)
            .groupby("expert")["topsim"]
            .first()
            .dropna()
            .sort_values()
        )
        if topsims.empty:
            continue
        chosen = topsims.iloc[sorted({0, len(topsims) // 2, len(topsims) - 1})]
        styles = {
            name: plot.rank_style(rank, len(chosen)) for rank, name in enumerate(chosen.index)
        }
        guides, panels = [(topsim, styles[name]) for name, topsim in chosen.items()], []
        for condition, runs in choices.one_per_objective(of_setting).items():
            series = [
                _band(curves, runs[runs["mixture"] == name], styles[name], number(topsim, 3))
                for name, topsim in chosen[::-1].items()
            ]
            title = f"{condition}, {choices.seeds_text(runs)}"
            panels.append(Panel(title, "epoch", "imitator's topsim", series, guides=guides))
        rows += plot.strips(panels, setting, "expert's topsim")
    return plot_of(
        "Figure C.1. A Sender's topsim while it imitates one expert",
        "For the lowest, the middle and the highest expert. Bands are ± 1 standard deviation over "
        "seeds. Dotted lines are the experts' topsims on the whole training set; the curves may "
        "use a sample of it, and so settle slightly off them. Claim 9 compares on one sample.",
        rows,
    )


def accuracy(figure: str, role: str, data: AggregatedResults) -> Plot | None:
    curves, rows = data.results.curves.query("metric == 'accuracy'"), []
    for (setting, k), cell in choices.trials_of(data, role).groupby(["setting", "k"], sort=False):
        lead = choices.lead_mixture(cell)
        own, names = curves[curves["trial"].isin(lead["trial"])], lead["members"].iloc[0]
        labels, panels = choices.expert_labels(choices.weights_of(data, lead)), []
        for condition, runs in choices.one_per_objective(lead).items():
            series = [
                _band(own[own["expert"] == names[rank]], runs, plot.rank_style(rank, k), label)
                for rank, label in labels.items()
            ]
            panels.append(Panel(condition, "epoch", "accuracy", series))
        heading = f"k = {k}, {setting}, {choices.seeds_text(lead)}"
        rows += plot.strips(panels, heading, f"expert's {choices.ranking_name(cell)}")
    return plot_of(
        f"Figure {figure}. A {name_of(role)}'s validation accuracy on each expert during imitation",
        f"For {choices.LEAD_MIXTURE}. Bands are ± 1 standard deviation over seeds. The darkest "
        "line is the highest-ranked expert.",
        rows,
    )


def _band(curves: pd.DataFrame, runs: pd.DataFrame, style: Style, label: str) -> Series:
    points = curves[curves["trial"].isin(runs["trial"])]
    # Seeds evaluated at different intervals would make the mean jump between sets of seeds.
    seeds = points.groupby("epoch")["value"].transform("size")
    return summarised("curve", points[seeds == seeds.max()].groupby("epoch")["value"], style, label)
