"""The imitator's weight on each expert, and the shape of those weights."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ray_imitation.analysis.figures import choices
from ray_imitation.analysis.report import plot
from ray_imitation.analysis.report.plot import Panel, Plot, Series, Strip, plot_of, summarised
from ray_imitation.analysis.results.aggregate import AggregatedResults
from ray_imitation.analysis.results.grouping import conditions_in
from ray_imitation.analysis.wording import name_of


def bars(figure: str, role: str, sizes: tuple[int, float], data: AggregatedResults) -> Plot | None:
    rows, column = [], "weight" if role == "sender" else "accuracy"
    trials = choices.trials_of(data, role, *sizes)
    for (setting, k), cell in trials.groupby(["setting", "k"], sort=False):
        conditions, lead = conditions_in(cell), choices.lead_mixture(cell)
        weights, width = choices.weights_of(data, cell), 0.8 / k
        offsets = (weights["rank"] - (k - 1) / 2) * width
        weights["x"] = weights["condition"].map(conditions.index) + offsets
        is_lead, series = weights["trial_row"].isin(lead.index), []
        for rank, label in choices.expert_labels(weights[is_lead]).items():
            own = weights[is_lead & (weights["rank"] == rank)].groupby("x")[column]
            style = plot.rank_style(rank, k)
            series.append(replace(summarised("bars", own, style, label), width=width))
        others = weights[~is_lead].groupby(["x", "members"], as_index=False)[column].mean()
        if len(others):
            beside_error_bar = others["x"] + 0.22 * width
            series.append(Series("dots", beside_error_bar, others[column], label="other mixtures"))
        shares = weights["share"].astype(float).fillna(1 / k).unique() if column == "weight" else []
        guides = [(share, plot.GUIDE) for share in shares]
        limits = (0, 1.04 if k < 4 or column == "accuracy" else None)
        panel = Panel("", "", column, series, conditions, guides, limits)
        heading = f"k = {k}, {setting}, {choices.seeds_text(lead)}"
        rows.append(Strip([panel], heading, f"expert's {choices.ranking_name(cell)}"))
    return plot_of(
        f"Figure {figure}. A {name_of(role)}'s {column} on each expert",
        f"Bars: {choices.LEAD_MIXTURE}, ± 1 standard deviation over seeds. Experts run from the "
        "lowest-ranked (light, left) to the highest (dark, right). Circles: each other mixture's "
        "mean, by rank. A dotted line marks an expert's share of the loss.",
        rows,
    )


def shapes(
    figure: str, role: str, sizes: tuple[int, float], data: AggregatedResults
) -> Plot | None:
    # A Receiver's entropy is so near log₂ k that in bits every line would look flat.
    rows, entropy = [], "entropy" if role == "sender" else "relative_entropy"
    for setting, trials in choices.trials_of(data, role, *sizes).groupby("setting", sort=False):
        leads = pd.concat(choices.lead_mixture(cell) for _, cell in trials.groupby("k"))
        conditions, panels = conditions_in(leads), []
        offsets = 0.1 * (leads["k"].rank(method="dense") - (leads["k"].nunique() + 1) / 2)
        by_k = leads.assign(x=leads["condition"].map(conditions.index) + offsets).groupby("k")
        for column in (entropy, "skew", "selection"):
            series = [
                summarised(
                    "points", one.groupby("x")[column], plot.category_style(k - 2), f"k = {k}"
                )
                for k, one in by_k
            ]
            guides = [(float(column == "relative_entropy"), plot.GUIDE)]
            if column == "entropy":
                guides = [(float(np.log2(k)), plot.category_style(k - 2)) for k, _ in by_k]
            panels.append(Panel("", "", name_of(column), series, conditions, guides))
        rows.append(Strip(panels, f"{setting}, {choices.seeds_text(leads)}"))
    return plot_of(
        f"Figure {figure}. The shape of a {name_of(role)}'s weights",
        f"For {choices.LEAD_MIXTURE}, ± 1 standard deviation over seeds. Dotted lines mark equal "
        "weights. Low entropy, negative skew and high selection all point to the highest-ranked "
        "expert, but skew is undefined when one expert has all the weight.",
        rows,
    )
