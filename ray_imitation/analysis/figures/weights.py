"""The imitator's weight on each expert, and the shape of those weights."""

import numpy as np
import pandas as pd

from ray_imitation.analysis.figures.choices import (
    LEAD_MIXTURE,
    conditions_of,
    expert_labels,
    lead_mixture,
    mixture_trials,
    seeds_text,
    weights_of,
)
from ray_imitation.analysis.figures.plot import (
    GUIDE,
    Panel,
    Plot,
    Row,
    Series,
    category_style,
    plot_of,
    rank_style,
)
from ray_imitation.analysis.settings import MIXTURE_SETTING, by_setting
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import name_of

_BARS = (
    f"Bars: {LEAD_MIXTURE}, ± 1 standard deviation over seeds. Experts run from the lowest-ranked "
    "(light, left) to the highest (dark, right). Circles: each other mixture's mean, by rank."
)
_WEIGHTS = f"{_BARS} The dotted line is an equal share."
_SHAPES = (
    f"For {LEAD_MIXTURE}, ± 1 standard deviation over seeds. Dotted lines mark equal weights. Low "
    "entropy, negative skew and high selection all point to the highest-ranked expert, but skew is "
    "undefined when one expert has all the weight."
)


def figure_2(units: Units) -> Plot | None:
    rows = _bars(units, mixture_trials(units, "sender", 2, 3), "weight")
    return plot_of("Figure 2. A Sender's weight on each expert, k = 2 and 3", _WEIGHTS, rows)


def figure_d1(units: Units) -> Plot | None:
    rows = _bars(units, mixture_trials(units, "sender", 4), "weight")
    return plot_of("Figure D.1. A Sender's weight on each expert, k ≥ 4", _WEIGHTS, rows)


def figure_e2(units: Units) -> Plot | None:
    rows = _bars(units, mixture_trials(units, "receiver"), "accuracy")
    return plot_of("Figure E.2. A Receiver's validation accuracy on each expert", _BARS, rows)


def figure_3(units: Units) -> Plot | None:
    rows = _shapes(mixture_trials(units, "sender", 2, 3), "entropy")
    return plot_of("Figure 3. The shape of a Sender's weights, k = 2 and 3", _SHAPES, rows)


def figure_d3(units: Units) -> Plot | None:
    rows = _shapes(mixture_trials(units, "sender", 4), "entropy")
    return plot_of("Figure D.3. The shape of a Sender's weights, k ≥ 4", _SHAPES, rows)


def figure_e1(units: Units) -> Plot | None:
    # A Receiver's entropy is so near log₂ k that in bits every line would look flat.
    rows = _shapes(mixture_trials(units, "receiver"), "relative_entropy")
    return plot_of("Figure E.1. The shape of a Receiver's weights", _SHAPES, rows)


def _bars(units: Units, trials: pd.DataFrame, column: str) -> list[Row]:
    rows = []
    for setting, of_setting in by_setting(trials, MIXTURE_SETTING):
        for k, cell in of_setting.groupby("k"):
            conditions, lead = conditions_of(cell), lead_mixture(cell)
            weights, width = weights_of(units, cell), 0.8 / k
            is_lead = weights["row"].isin(lead.index)
            summary = weights[is_lead].groupby(["rank", "condition"])[column].agg(["mean", "std"])
            series = []
            for rank, label in expert_labels(weights[is_lead]).items():
                bars = summary.loc[rank].reindex(conditions)
                x = np.arange(len(conditions)) + (rank - (k - 1) / 2) * width
                series.append(
                    Series("bars", x, bars["mean"], rank_style(rank, k), label, bars["std"], width)
                )
            others = (
                weights[~is_lead]
                .groupby(["condition", "mixture", "rank"], as_index=False)[column]
                .mean()
            )
            if len(others):
                # Beside the error bar, so that neither hides the other.
                x = (
                    others["condition"].map(conditions.index)
                    + (others["rank"] - (k - 1) / 2 + 0.22) * width
                )
                series.append(Series("dots", x, others[column], label="other mixtures"))
            guides = [(1 / k, GUIDE)] if column == "weight" else []
            limits = (0, 1.04 if k < 4 or column == "accuracy" else None)
            panel = Panel("", "", column, series, conditions, guides, limits)
            heading = f"k = {k}, {setting}, {seeds_text(lead)}"
            rows.append(Row([panel], heading, f"expert's {name_of(setting.rank_by)}"))
    return rows


def _shapes(trials: pd.DataFrame, entropy: str) -> list[Row]:
    labels = {"entropy": "entropy (bits)", "relative_entropy": "entropy ÷ log₂ k"}
    rows = []
    for setting, of_setting in by_setting(trials, MIXTURE_SETTING):
        leads = {k: lead_mixture(cell) for k, cell in of_setting.groupby("k")}
        shown = pd.concat(leads.values())
        conditions, panels = conditions_of(shown), []
        for column in (entropy, "skew", "selection"):
            series = []
            for index, (k, lead) in enumerate(leads.items()):
                summary = lead.groupby("condition")[column].agg(["mean", "std"]).reindex(conditions)
                x = np.arange(len(conditions)) + (index - (len(leads) - 1) / 2) * 0.3 / len(leads)
                series.append(
                    Series(
                        "points",
                        x,
                        summary["mean"],
                        category_style(k - 2),
                        f"k = {k}",
                        summary["std"],
                    )
                )
            guides = [(float(column == "relative_entropy"), GUIDE)]
            if column == "entropy":
                guides = [(float(np.log2(k)), category_style(k - 2)) for k in leads]
            panels.append(Panel("", "", labels.get(column, column), series, conditions, guides))
        rows.append(Row(panels, f"{setting}, {seeds_text(shown)}"))
    return rows
