"""From trials to the units of the statistics: mixtures and experts, averaged over seeds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ray_imitation.analysis.results.frames import EXPERT_COLUMNS, Results, threshold_column
from ray_imitation.analysis.settings import EASE_SETTING, MIXTURE_SETTING, population_order

# A condition is an objective with all its options, under a short label: "RF λ=0.1".
CONDITION = ["condition", "condition_order", "objective", "entropy_coeff", "objective_options"]
MIXTURE_VALUES = [
    *("selection", "top_weight", "entropy", "relative_entropy", "skew", "topsim_gain"),
    *("unmatched", "min_accuracy", "mean_accuracy", "rank_spread", "rank_skew"),
]
LARGEST_RF_COEFF = 0.1
_SHORT_NAMES = {"supervised": "SV", "reinforce": "RF", "expected_reward": "ER"}
_TEXT = ["population", "variant", "objective_options", "rank_by", "rule", "mixture"]
_WHOLE = ["k", "epochs", "evaluate_every", "generation"]
_REAL = ["entropy_coeff", "sol", "topsim_overshoot", "imitator_topsim", "distinct_messages"]


@dataclass(frozen=True)
class Units:
    """Every frame is in the order of presentation: the claims' setting first."""

    results: Results
    populations: list[str]  # the claims are decided on the first
    experts: pd.DataFrame
    trials: pd.DataFrame  # a row per run, whatever the number of studies that share it
    weights: pd.DataFrame  # of those trials, whose index is in `row`
    mixtures: pd.DataFrame  # k > 1: a row per setting, role, condition and mixture
    ease: pd.DataFrame  # k = 1: a row per setting, role, condition and expert
    times: list[str]  # the columns of T, in which a censored expert has +inf
    measures: list[str]  # the experts' columns to correlate with accuracy and ease


def build_units(results: Results) -> Units:
    populations = population_order(results)
    measures = _measures(results)
    numeric = {*measures, *EXPERT_COLUMNS[EXPERT_COLUMNS.index("topsim") : -1]}
    experts = results.experts.assign(
        population=results.experts["population"].fillna(""),
        **{name: _real(results.experts[name]) for name in numeric},
    )
    experts = experts.sort_values(
        "population", key=lambda c: c.map(populations.index), kind="stable"
    )
    columns = dict.fromkeys(threshold_column(each) for each in results.info.thresholds)
    times = [column for column in columns if column in results.trials]
    trials = _distinct_trials(results.trials, populations, times)
    weights = _weights_of(trials, results.weights)
    ranked = weights.groupby("row")
    trials["members"] = ranked["expert"].agg(tuple)
    trials["top_weight"] = ranked["weight"].last(skipna=False)
    trials["relative_entropy"] = trials["entropy"] / np.log2(trials["k"].where(trials["k"] > 1))
    return Units(
        results,
        populations,
        experts,
        trials,
        weights,
        _mixture_means(trials[trials["k"] > 1]),
        _ease_means(trials[trials["k"] == 1], experts[["expert", *measures]], times),
        times,
        measures,
    )


def rf_runs(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that count as RF in the claims."""
    return frame[(frame["objective"] == "reinforce") & (frame["entropy_coeff"] <= LARGEST_RF_COEFF)]


def sv_runs(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["condition"] == "SV"]


def _real(column: pd.Series) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    return values.where(np.isfinite(values))


def _measures(results: Results) -> list[str]:
    names = [
        *("topsim", "bosdis", "posdis", "context_independence"),
        *results.info.measures,
        *results.trials["rank_by"].dropna().unique(),
        "validation_object_accuracy",
    ]
    return [name for name in dict.fromkeys(names) if name in results.experts and name != "expert"]


def _condition(objective: str, entropy_coeff: float, options: str) -> str:
    label = _SHORT_NAMES.get(objective, objective)
    if not np.isnan(entropy_coeff):
        label += f" λ={entropy_coeff:.12g}"
    return f"{label} ({options})" if options else label


def _distinct_trials(
    stored: pd.DataFrame, populations: list[str], times: list[str]
) -> pd.DataFrame:
    real = [name for name in (*MIXTURE_VALUES, *_REAL, *times) if name in stored]
    trials = stored.assign(
        **{name: stored[name].fillna("").astype(str) for name in _TEXT},
        **{name: stored[name].astype(int) for name in _WHOLE},
        **{name: _real(stored[name]) for name in real},
    )
    trials["rank_by"] = trials["rank_by"].mask(
        (trials["k"] == 1) | (trials["rank_by"] == ""), "topsim"
    )
    described = zip(
        trials["objective"], trials["entropy_coeff"], trials["objective_options"], strict=True
    )
    trials["condition"] = pd.Series(
        [_condition(*each) for each in described], trials.index, dtype=str
    )
    # The paper's order: reinforcement by rising λ, then supervision as its limit.
    family = (
        trials["objective"].map({"reinforce": 0, "expected_reward": 1, "supervised": 3}).fillna(2)
    )
    order = [family, trials["objective"], trials["objective_options"], trials["entropy_coeff"]]
    trials["condition_order"] = trials.groupby(order, dropna=False).ngroup()
    trials["even"] = (
        (trials["rule"] == "even").groupby([trials["mixture"], trials["rank_by"]]).transform("any")
    )
    keys = pd.DataFrame(
        {
            "population": trials["population"].map(populations.index),
            "generation": trials["generation"],
            "other_ranking": trials["rank_by"] != "topsim",
            "rank_by": trials["rank_by"],
            "variant": trials["variant"],
            "role": trials["role"] != "sender",
            "breadth": -trials.groupby([*MIXTURE_SETTING, "role", trials["k"] > 1])[
                "mixture"
            ].transform("nunique"),
            "length": -trials["epochs"],
        }
    ).join(trials[["k", "condition_order", "mixture", "seed", "evaluate_every"]])
    trials = trials.loc[keys.sort_values(list(keys)).index]
    trials = trials.drop_duplicates([*MIXTURE_SETTING, "trial"])
    # Evaluating more often gives a trial a new id, but it is the same run, not a further seed.
    repeats = trials.duplicated([*MIXTURE_SETTING, "role", "condition", "mixture", "seed"])
    return trials[~repeats | (trials["k"] == 1)].reset_index(drop=True)


def _weights_of(trials: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    keys = trials[["trial", "study", "mixture", "k"]].reset_index(names="row")
    text = {"trial": str, "study": str}
    weights = keys.astype(text).merge(stored.astype({**text, "rank": int}), on=["trial", "study"])
    # One study can rank the same trial in two ways; the mixture's name says which rows are whose.
    fits = [
        len(names := mixture.split("+")) != k or names[rank] == expert
        for mixture, k, rank, expert in zip(
            weights["mixture"], weights["k"], weights["rank"], weights["expert"], strict=True
        )
    ]
    weights = weights[np.array(fits, dtype=bool)].drop_duplicates(["row", "rank"])
    values = {name: _real(weights[name]) for name in ("topsim", "rank_value", "weight", "accuracy")}
    return weights.assign(**values).drop(columns=["mixture", "k"]).sort_values(["row", "rank"])


def _mixture_means(trials: pd.DataFrame) -> pd.DataFrame:
    keys = [*MIXTURE_SETTING, "role", "k", *CONDITION, "mixture"]
    groups = trials.groupby(keys, sort=False, dropna=False)
    means = groups[MIXTURE_VALUES].mean()
    return means.assign(
        seeds=groups.size().to_numpy(), members=groups["members"].first().to_numpy()
    ).reset_index()


def _ease_means(trials: pd.DataFrame, experts: pd.DataFrame, times: list[str]) -> pd.DataFrame:
    # A run that never reached the threshold takes for ever, and so does its expert's mean.
    trials = trials.assign(expert=trials["mixture"], **{t: trials[t].fillna(np.inf) for t in times})
    trials = trials.assign(**{f"{t}_censored_runs": np.isinf(trials[t]) for t in times})
    groups = trials.groupby([*EASE_SETTING, "role", *CONDITION, "expert"], sort=False, dropna=False)
    means = groups.agg(
        seeds=("seed", "size"),
        **{name: (name, "mean") for name in (*times, "sol", "topsim_overshoot")},
        **{f"{t}_censored_runs": (f"{t}_censored_runs", "sum") for t in times},
    ).reset_index()
    for time in times:
        means[time] = means[time].mask(means[f"{time}_censored_runs"] > 0, np.inf)
    # The prefix keeps a plug-in measure called `k` or `sol` apart from the trials' own columns.
    measures = experts.astype({"expert": str}).set_index("expert").add_prefix("expert_")
    return means.join(measures, on="expert", how="inner").reset_index(drop=True)
