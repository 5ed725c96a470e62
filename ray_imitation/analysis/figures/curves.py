"""Accuracy and topsim during imitation."""

import pandas as pd

from ray_imitation.analysis.figures.choices import (
    LEAD_MIXTURE,
    expert_labels,
    in_rows,
    lead_mixture,
    mixture_trials,
    one_per_objective,
    seeds_text,
    weights_of,
)
from ray_imitation.analysis.figures.plot import (
    Panel,
    Plot,
    Row,
    Series,
    Style,
    plot_of,
    rank_style,
)
from ray_imitation.analysis.settings import MIXTURE_SETTING, by_setting
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import name_of, number

MOST_POINTS = 500
_ACCURACY = (
    f"For {LEAD_MIXTURE}. Bands are ± 1 standard deviation over seeds. The darkest line is the "
    "highest-ranked expert."
)


def figure_c2(units: Units) -> Plot | None:
    title = "Figure C.2. A Sender's validation accuracy on each expert during imitation"
    return plot_of(title, _ACCURACY, _accuracy_rows(units, "sender"))


def figure_e3(units: Units) -> Plot | None:
    title = "Figure E.3. A Receiver's validation accuracy on each expert during imitation"
    return plot_of(title, _ACCURACY, _accuracy_rows(units, "receiver"))


def figure_c1(units: Units) -> Plot | None:
    trials = mixture_trials(units, "sender", 1, 1)
    trials = trials.join(units.weights.groupby("row")["topsim"].first()).dropna(subset="topsim")
    curves = _curves(units, "topsim", trials)
    trials = trials[trials["trial"].isin(curves["trial"])]
    rows = []
    for setting, of_setting in by_setting(trials, ["population", "variant", "generation"]):
        for conditions in in_rows(one_per_objective(of_setting)):
            shown = [_broadest(of_setting[of_setting["condition"] == name]) for name in conditions]
            topsims = pd.concat(shown).groupby("mixture")["topsim"].agg(["first", "size"])
            shared = topsims.index.intersection(
                list(set.intersection(*(set(each["mixture"]) for each in shown)))
            )
            ranked = topsims.loc[shared if len(shared) else topsims.index, "first"].sort_values()
            chosen = ranked.iloc[sorted({0, len(ranked) // 2, len(ranked) - 1})]
            styles = {name: rank_style(rank, len(chosen)) for rank, name in enumerate(chosen.index)}
            panels = [
                Panel(
                    f"{runs['condition'].iloc[0]}, {seeds_text(runs)}",
                    "epoch",
                    "imitator's topsim",
                    [
                        _band(
                            curves[
                                curves["trial"].isin(runs.loc[runs["mixture"] == name, "trial"])
                            ],
                            styles[name],
                            number(topsim, 3),
                        )
                        for name, topsim in chosen[::-1].items()
                    ],
                    guides=[(topsim, styles[name]) for name, topsim in chosen.items()],
                    whole_x=True,
                )
                for runs in shown
            ]
            rows.append(Row(panels, str(setting), "expert's topsim", share_y=True))
    return plot_of(
        "Figure C.1. A Sender's topsim while it imitates one expert",
        "For the lowest, the middle and the highest expert. Bands are ± 1 standard deviation over "
        "seeds. Dotted lines are the experts' topsims on the whole training set; the curves may "
        "use a sample of it, and so settle slightly off them. Claim 9 compares on one sample.",
        rows,
    )


def _accuracy_rows(units: Units, role: str) -> list[Row]:
    leads = [
        (setting, k, lead_mixture(cell))
        for setting, trials in by_setting(mixture_trials(units, role), MIXTURE_SETTING)
        for k, cell in trials.groupby("k")
    ]
    if not leads:
        return []
    curves = _curves(units, "accuracy", pd.concat([lead for _, _, lead in leads]))
    rows = []
    for setting, k, lead in leads:
        weights = weights_of(units, lead)
        names, labels = weights.groupby("rank")["expert"].first(), expert_labels(weights)
        for conditions in in_rows(one_per_objective(lead)):
            panels = []
            for condition in conditions:
                own = curves[
                    curves["trial"].isin(lead.loc[lead["condition"] == condition, "trial"])
                ]
                series = [
                    _band(
                        own[own["expert"] == names[rank]], rank_style(rank, k), label, MOST_POINTS
                    )
                    for rank, label in labels.items()
                ]
                panels.append(Panel(condition, "epoch", "accuracy", series, whole_x=True))
            heading = f"k = {k}, {setting}, {seeds_text(lead)}"
            rows.append(Row(panels, heading, f"expert's {name_of(setting.rank_by)}", share_y=True))
    return rows


def _broadest(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials of the one length that has the most experts."""
    lengths = trials.groupby(["epochs", "evaluate_every"])["mixture"].nunique()[::-1]
    epochs, every = lengths.idxmax()
    return trials[(trials["epochs"] == epochs) & (trials["evaluate_every"] == every)]


def _curves(units: Units, metric: str, trials: pd.DataFrame) -> pd.DataFrame:
    curves = units.results.curves
    curves = curves[curves["trial"].isin(trials["trial"])]
    return curves[curves["metric"] == metric].astype({"value": float})


def _band(curves: pd.DataFrame, style: Style, label: str, most: int | None = None) -> Series:
    by_epoch = curves.groupby("epoch")["value"].agg(["mean", "std", "size"])
    # Seeds evaluated at different intervals would make the mean jump between sets of seeds.
    by_epoch = by_epoch[by_epoch["size"] == by_epoch["size"].max()]
    if most and len(by_epoch) > most:
        by_epoch = by_epoch.iloc[[*range(0, len(by_epoch) - 1, len(by_epoch) // most), -1]]
    return Series("curve", by_epoch.index, by_epoch["mean"], style, label, by_epoch["std"])
