"""What an expert's success in a mixture might follow from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ray_imitation.analysis.results.aggregate import Units, aggregate
from ray_imitation.analysis.results.frames import EXPERT_COLUMNS, Results
from ray_imitation.analysis.results.grouping import SUPERVISED
from ray_imitation.analysis.results.selection import against_shares

EASE = {"ease_t99": "t99", "ease_sol": "sol"}


def with_ease(results: Results) -> Results:
    """Gives the experts T at 99% and SOL, as a supervised Sender that imitates each alone has them.

    They come from one setting for each set of experts: the plainest, with the most experts. A set
    with no such trials keeps the values that its experts came with.
    """
    if not (results.trials["k"] == 1).any():
        return results
    ease, experts = aggregate(results).ease, results.experts.copy()
    ease = ease[(ease["role"] == "sender") & (ease["condition"] == SUPERVISED)]
    settings = [group for group in ease.groupby("setting", sort=False) if group[0].generation == 1]
    for column, statistic in EASE.items():
        filled = set()
        for setting, means in settings if column not in results.info.measures else ():
            values = means.set_index("mixture").get(statistic, pd.Series()).replace(np.inf, np.nan)
            if values.count() and setting.expert_set not in filled:
                filled.add(setting.expert_set)
                own = experts["expert_set"] == setting.expert_set
                experts[column] = experts[column].mask(own, experts["expert"].map(values))
    return replace(results, experts=experts)


def traits_of(units: Units) -> pd.DataFrame:
    """By expert: each measure, dial and column of ease that varies. Topsim comes first."""
    experts = units.experts.set_index("expert")
    dials = [name for name in experts if name not in (*EXPERT_COLUMNS, *units.results.info.axes)]
    names = dict.fromkeys(
        ["topsim", *EASE, "position_entropy", "symbol_entropy", *units.measures, *dials]
    )
    numbers = experts[list(names)].select_dtypes("number")
    return numbers[[name for name in numbers if name == "topsim" or numbers[name].nunique() > 1]]


def gaps(mixtures: pd.DataFrame, trait: pd.Series) -> list[float]:
    """The trait, weighted as a mixture's experts are in its selection: for a pair, half its gap."""
    values = trait.to_dict()
    return [
        sum(weight * values.get(name, np.nan) for name, weight in loadings.items())
        for loadings in mixtures["loadings"]
    ]


def attractiveness(units: Units, runs: pd.DataFrame) -> pd.DataFrame:
    """By expert: its weight as a multiple of an equal one, less 1, and its lead in each trait over
    the mean of its mixture. Both are means over its mixtures.
    """
    weights = units.results.weights.join(runs[["k", "members"]], on="trial_row", how="inner")
    fair = [
        against_shares(one["weight"].to_numpy(float), one["share"].to_numpy(float))
        for _, one in weights.groupby("trial_row")
    ]
    weights = weights.sort_values("trial_row", kind="stable")
    traits = traits_of(units).reindex(weights["expert"]).set_axis(weights.index)
    leads = (traits - traits.groupby(weights["trial_row"]).transform("mean")).add_prefix("lead_")
    values = leads.assign(attractiveness=np.concatenate(fair) * weights["k"] - 1)
    return values.groupby([weights["expert"], weights["members"]]).mean().groupby("expert").mean()
