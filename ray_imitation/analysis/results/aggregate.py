"""From trials to the units of the statistics: mixtures and experts, averaged over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ray_imitation.analysis.results.frames import DESIGN_COLUMNS, EXPERT_MEASURES, Results
from ray_imitation.analysis.results.grouping import AxisValue, Condition, Setting
from ray_imitation.analysis.results.selection import scaled_ranks
from ray_imitation.analysis.results.statistics import statistics_with, time_to_reach

CELL = ["setting", "role", "k", "condition"]  # within which only mixtures and seeds differ


@dataclass(frozen=True)
class Units:
    """Frames in the order of presentation. Their rows have a `setting`, their experts by rank in
    `members` and, but for `experts`, a `condition`.
    """

    results: Results
    main_set: str  # the set of experts that comes first
    experts: pd.DataFrame
    trials: pd.DataFrame  # a row per run, whatever the number of studies that share it
    mixtures: pd.DataFrame  # k > 1: a row per cell and mixture
    ease: pd.DataFrame  # k = 1: the same, with the expert's measures as `expert_topsim` and so on
    times: list[str]  # the columns of T, in which a censored run or expert has +inf
    measures: list[str]  # the experts' columns to correlate with accuracy and ease


def aggregate(results: Results, main_set: str = "") -> Units:
    info = results.info
    sets = list(dict.fromkeys([main_set, *(each.name for each in info.expert_sets)]))
    names = ["topsim", "bosdis", "posdis", "context_independence", *info.measures]
    names += [*results.trials["rank_by"].unique(), "validation_object_accuracy"]
    measures = [n for n in dict.fromkeys(names) if n in results.experts and n != "expert"]
    experts = _as_numbers(results.experts, [*measures, *EXPERT_MEASURES])
    experts = experts.sort_values("expert_set", key=lambda c: c.map(sets.index), kind="stable")
    axes = _axis_values(experts, [name for name in info.axes if name in experts], info.axes)
    experts["setting"] = [Setting(name, axes=next(axes)) for name in experts["expert_set"]]
    experts["members"] = [(name,) for name in experts["expert"]]

    trials = keyed_trials(results)
    trials = _distinct(trials[~trials["kept_for_result"]], sets)
    statistics = [each.name for each in statistics_with(info.thresholds)]
    times = list(dict.fromkeys(time_to_reach(each).name for each in info.thresholds))
    trials = trials.assign(**{f"{time}_censored": np.isinf(trials[time]) for time in times})
    groups = trials.groupby([*CELL, "members"], sort=False)
    means = groups.agg(
        seeds=("seed", "size"),
        **{name: (name, "first") for name in ("mixture", "ranks")},
        **{name: (name, "mean") for name in statistics},
        **{f"{time}_censored": (f"{time}_censored", "sum") for time in times},
    ).reset_index()
    means[times] = means[times].mask(groups[times].max().eq(np.inf).to_numpy(), np.inf)
    # The prefix keeps a plug-in measure called `k` or `sol` apart from the trials' own columns.
    traits = experts.set_index("expert")[measures].add_prefix("expert_")
    ease = means[means["k"] == 1].astype({"mixture": object}).join(traits, on="mixture")
    ease["expert_topsim"] = ease["experts_topsim"]  # known for the experts of later generations too
    return Units(results, main_set, experts, trials, means[means["k"] > 1], ease, times, measures)


def keyed_trials(results: Results) -> pd.DataFrame:
    """Every row of `results.trials`, with its `setting`, `condition`, `members` and `ranks`."""
    info = results.info
    trials = _as_numbers(results.trials, [s.name for s in statistics_with(info.thresholds)])
    for time in map(time_to_reach, info.thresholds):
        trials[time.name] = trials[time.name].fillna(np.inf).where(trials["k"] == 1)
    trials["kept_for_result"] = trials["kept_for_result"].astype(bool)
    trials["rank_by"] = trials["rank_by"].mask(trials["k"] == 1, "topsim")
    weights = results.weights.sort_values("rank").groupby("trial_row")
    trials["members"] = weights["expert"].agg(tuple)
    trials["ranks"] = weights["rank_value"].agg(lambda v: tuple(scaled_ranks(v.to_numpy(float))))
    # A setting of the experts, or a study's override of one, is in `expert_set` or `variant`.
    named = trials.groupby(["expert_set", "variant"])
    implied = [
        name
        for name in info.axes
        if name in results.experts or name.startswith("imitator_")
        if named[name].nunique(dropna=False).le(1).all()
    ]
    equal = weights["share"].count().reindex(trials.index) == 0
    # Equal shares are no departure from a study that names none.
    plain = {name: trials[name].mask(equal) for name in ("shares", "top_share") if name in trials}
    axes = _axis_values(trials.assign(**plain), info.axes, implied)
    rows = trials[list(DESIGN_COLUMNS)].to_dict("records")
    trials["setting"] = [
        Setting(
            *(row["expert_set"], row["variant"], row["generation"]),
            rank_by=row["rank_by"] if row["k"] > 1 else None,
            epochs=row["epochs"],
            evaluate_every=row["evaluate_every"] if row["k"] == 1 else None,
            axes=next(axes),
        )
        for row in rows
    ]
    return trials.assign(condition=conditions_of(trials))


def conditions_of(frame: pd.DataFrame) -> list[Condition]:
    columns = frame.reindex(columns=["objective", "entropy_coeff", "objective_options"])
    return [
        Condition(str(objective), None if pd.isna(coeff) else coeff, "" if pd.isna(rest) else rest)
        for objective, coeff, rest in columns.to_numpy(object)
    ]


def _axis_values(
    frame: pd.DataFrame, axes: Sequence[str], implied: Sequence[str]
) -> Iterator[tuple[AxisValue, ...]]:
    values = frame[list(axes)].astype(object)
    for row in values.where(values.notna(), None).to_numpy():
        yield tuple(AxisValue(n, value, n in implied) for n, value in zip(axes, row, strict=True))


def _as_numbers(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    numbers = {name: pd.to_numeric(frame[name], errors="coerce").astype(float) for name in columns}
    return frame.assign(**{name: v.where(np.isfinite(v)) for name, v in numbers.items()})


def _distinct(trials: pd.DataFrame, sets: list[str]) -> pd.DataFrame:
    """The plainest setting comes first, and then the one with the most mixtures."""
    breadth = trials.groupby(["setting", "role"], sort=False)["members"].transform("nunique")
    order = pd.DataFrame(
        {
            "set": trials["expert_set"].map(sets.index),
            "generation": trials["generation"],
            "departures": [tuple(setting.departures) for setting in trials["setting"]],
            "role": trials["role"] != "sender",
            "breadth": -breadth,
            "length": -trials["epochs"],
        }
    ).join(trials[["k", "condition", "mixture", "seed", "evaluate_every"]])
    order["lacks"] = trials[["late_selection", "topsim_overshoot"]].isna().sum(axis=1)
    trials = trials.loc[order.sort_values(list(order)).index].drop_duplicates(["setting", "trial"])
    # Measuring more gives a trial a new id, but it is the same run, not a further seed.
    return trials.drop_duplicates([*CELL, "members", "seed"])
