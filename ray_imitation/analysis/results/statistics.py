"""The one list of per-trial statistics.

An entry becomes a column of `trials`, is averaged over seeds, and is a metric in MLflow.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np

from ray_imitation.analysis.results import ease
from ray_imitation.analysis.results.imitator import Imitator
from ray_imitation.analysis.results.selection import entropy, skewness


@dataclass(frozen=True)
class Statistic:
    name: str
    label: str
    applies: Callable[[Imitator], bool]  # elsewhere it is NaN
    compute: Callable[[Imitator], SupportsFloat]
    directed: bool = False  # whether it changes sign when the experts' ranking is reversed

    def of(self, imitator: Imitator) -> float:
        return float(self.compute(imitator)) if self.applies(imitator) else math.nan


def always(_: Imitator) -> bool:
    return True


def alone(it: Imitator) -> bool:
    return it.k == 1


def mixed(it: Imitator) -> bool:
    return it.k > 1


def weighted(it: Imitator) -> bool:
    return it.k > 1 and not np.isnan(it.weights).any()


def ranked(it: Imitator) -> bool:
    return weighted(it) and not np.isnan(it.ranks).any()


def sender(it: Imitator) -> bool:
    return it.messages is not None


def _late_selection(it: Imitator) -> float:
    late = it.selection_curve()[it.epochs > it.epochs[-1] / 2]
    return math.nan if np.isnan(late).all() else float(np.nanmean(late))


def _copied(it: Imitator) -> float:
    return float((np.stack(it.languages) == it.messages).all(axis=2).any(axis=0).mean())


STATISTICS = [
    Statistic("selection", "selection", ranked, lambda it: it.weights @ it.ranks, True),
    Statistic("late_selection", "late selection", mixed, _late_selection, True),
    Statistic("entropy", "entropy (bits)", weighted, lambda it: entropy(it.weights)),
    Statistic("skew", "skew of weights", ranked, lambda it: skewness(it.ranks, it.weights), True),
    Statistic("skew_as_printed", "skew as printed", weighted, lambda it: skewness(it.weights)),
    Statistic(
        "topsim_gain",
        "topsim gain",
        weighted,
        lambda it: it.weights @ it.topsims - it.topsims.mean(),
        True,
    ),
    Statistic(
        "top_weight",
        "top weight",
        ranked,
        lambda it: it.raw_weights[it.ranks == it.ranks[-1]].mean(),
        True,
    ),
    Statistic(
        "relative_entropy",
        "entropy ÷ log₂ k",
        weighted,
        lambda it: entropy(it.weights) / math.log2(it.k),
    ),
    Statistic("unmatched", "unmatched", sender, lambda it: it.unmatched),
    Statistic("copied", "copied", sender, _copied),
    Statistic("experts_topsim", "experts' topsim", always, lambda it: it.topsims.mean()),
    Statistic("lowest_topsim", "lowest topsim", always, lambda it: it.topsims.min()),
    Statistic("topsim_spread", "spread of topsim", mixed, lambda it: it.topsims.std()),
    Statistic("topsim_skew", "skew of topsim", mixed, lambda it: skewness(it.topsims)),
    Statistic("rank_spread", "spread", mixed, lambda it: it.rank_values.std()),
    Statistic("rank_skew", "skew of the ranking", mixed, lambda it: skewness(it.rank_values)),
    Statistic("min_accuracy", "lowest accuracy", always, lambda it: it.accuracies[:, -1].min()),
    Statistic("mean_accuracy", "mean accuracy", always, lambda it: it.accuracies[:, -1].mean()),
    Statistic("max_accuracy", "highest accuracy", always, lambda it: it.accuracies[:, -1].max()),
    Statistic("chance", "chance", always, lambda it: it.chance),
    Statistic(
        "sol",
        "SOL",
        alone,
        lambda it: ease.speed_of_learning(it.epochs, it.accuracies[0], it.analysis.sol_cutoff),
    ),
    Statistic(
        "sol_frozen",
        "SOL, frozen at 99.9%",
        alone,
        lambda it: ease.speed_of_learning(
            it.epochs, ease.frozen(it.accuracies[0]), it.analysis.sol_cutoff
        ),
    ),
    Statistic(
        "imitator_mean_length",
        "imitator's message length",
        sender,
        lambda it: it.measure("mean_length"),
    ),
    Statistic("imitator_topsim", "imitator's topsim", sender, lambda it: it.measure("topsim")),
    Statistic(
        "distinct_messages", "distinct messages", sender, lambda it: it.measure("distinct_messages")
    ),
    Statistic(
        "topsim_overshoot",
        "topsim overshoot",
        lambda it: alone(it) and "topsim" in it.curves,
        # Epoch 0 is left out: an untrained Sender's topsim owes nothing to imitation.
        lambda it: (
            np.fmax.reduce(it.curves["topsim"][1:]) - it.record.summary.experts_sample_topsim[0]
        ),
    ),
    Statistic("seconds", "seconds", always, lambda it: it.record.provenance.seconds),
]


def statistics_with(thresholds: Sequence[float]) -> list[Statistic]:
    """Only the thresholds asked for have a T, since NaN there means censored."""
    return [*STATISTICS, *{time.name: time for time in map(time_to_reach, thresholds)}.values()]


def time_to_reach(threshold: float) -> Statistic:
    percent = f"{round(100 * threshold, 6):g}"
    return Statistic(
        f"t{percent}",
        f"T at {percent}%",
        alone,
        lambda it: ease.epochs_to_reach(it.epochs, it.accuracies[0], threshold),
    )
