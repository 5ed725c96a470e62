"""Which trials a figure shows when it cannot show all. No choice looks at an outcome."""

import pandas as pd

from ray_imitation.analysis.units import LARGEST_RF_COEFF, Units
from ray_imitation.analysis.wording import MISSING, counted, number, span

MOST_OBJECTIVES = 4
MOST_NAMED_EXPERTS = 6
LEAD_MIXTURE = (
    "the mixture that runs evenly from the lowest expert to the highest, or else the widest"
)


def mixture_trials(
    units: Units, role: str, smallest_k: int = 2, largest_k: int = 10**6
) -> pd.DataFrame:
    trials = units.trials
    return trials[(trials["role"] == role) & trials["k"].between(smallest_k, largest_k)]


def lead_mixture(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials of the paper's own kind of mixture, among those that have the most objectives."""
    mixtures = trials.groupby("mixture", sort=False).agg(
        conditions=("condition", "nunique"), even=("even", "any"), spread=("rank_spread", "first")
    )
    best = mixtures.sort_values(["conditions", "even", "spread"], ascending=False, kind="stable")
    return trials[trials["mixture"] == best.index[0]]


def conditions_of(trials: pd.DataFrame) -> list[str]:
    return list(trials.sort_values("condition_order")["condition"].unique())


def one_per_objective(trials: pd.DataFrame) -> list[str]:
    """Each objective at the λ ≤ 0.1 that has the most mixtures; on a tie, at the smallest."""
    conditions = trials.groupby(["objective", "objective_options", "condition"]).agg(
        order=("condition_order", "first"),
        coeff=("entropy_coeff", "first"),
        count=("mixture", "nunique"),
    )
    conditions = conditions.assign(large=conditions["coeff"] > LARGEST_RF_COEFF).reset_index()
    conditions = conditions.sort_values(["large", "count", "order"], ascending=[True, False, True])
    chosen = conditions.drop_duplicates(["objective", "objective_options"]).sort_values("order")
    return list(chosen["condition"])


def weights_of(units: Units, trials: pd.DataFrame) -> pd.DataFrame:
    return units.weights.join(trials[["condition", "mixture"]], on="row", how="inner")


def expert_labels(weights: pd.DataFrame) -> dict[int, str]:
    """By rank, highest first: the value that ranks the expert. Of many, only the ends have one."""
    values = weights.groupby("rank")["rank_value"].first().sort_index(ascending=False)
    ends = (values.index[0], values.index[-1])
    digits = 0 if values.abs().max() >= 100 else 3
    return {
        rank: number(value, digits).replace(MISSING, "undefined")
        if len(values) <= MOST_NAMED_EXPERTS or rank in ends
        else ""
        for rank, value in values.items()
    }


def seeds_text(trials: pd.DataFrame) -> str:
    counts = trials.groupby(["condition", "mixture"]).size()
    return counted(1, "seed") if counts.max() == 1 else f"{span(counts)} seeds"


def in_rows(names: list[str]) -> list[list[str]]:
    return [
        names[start : start + MOST_OBJECTIVES] for start in range(0, len(names), MOST_OBJECTIVES)
    ]
