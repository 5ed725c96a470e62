"""A sweep's finished trials as tables. docs/results.md describes every column."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

EXPERT_COLUMNS = (
    "expert",  # unique in the sweep
    "population",  # its set of experts: "" if there is one, else as in "hidden_size=64"
    "source",  # trained, file, synthetic, results or shipped
    "trial",
    "seed",
    "topsim",
    "posdis",
    "bosdis",
    "context_independence",
    "symbol_entropy",
    "distinct_messages",
    "validation_object_accuracy",  # accuracies are NaN for files and synthetic languages
    "validation_attribute_accuracy",
    "generalization_object_accuracy",
    "generalization_attribute_accuracy",
    "zero_shot_object_accuracy",
    "zero_shot_attribute_accuracy",
    "held_out_attribute_accuracy",
    "generalization_size",
    "zero_shot_size",
    "undefined",  # why a measure is NaN
)

TRIAL_COLUMNS = (
    "trial",  # a trial that two studies share has a row in each
    "study",
    "population",
    "role",
    "objective",  # supervised, reinforce, expected_reward or module:attribute
    "entropy_coeff",  # NaN where the objective has none
    "objective_options",  # its other options, but for built-in defaults: "reward=message"
    "variant",  # the study's overrides of `agents` and `training`: "batch_size=5315"
    "k",
    "rule",
    "mixture",  # the experts' names by rank, joined with "+"
    "seed",
    "epochs",
    "evaluate_every",
    "generation",  # 1 imitates the sweep's experts; 2 imitates those imitators
    "rank_by",
    "selection",  # this and the next four are NaN for k = 1
    "entropy",
    "skew",
    "skew_as_printed",
    "topsim_gain",
    "unmatched",
    "topsim_spread",  # standard deviation of the mixture's topsims
    "topsim_skew",
    "rank_spread",  # the same two, of the `rank_by` column
    "rank_skew",
    "min_accuracy",
    "mean_accuracy",
    "t99",  # k = 1 only; NaN there means censored
    "t90",
    "sol",
    "imitator_topsim",  # this and the next two are for Senders only
    "distinct_messages",
    "topsim_overshoot",  # k = 1: the peak during training minus the expert's, on one sample
    "seconds",
)

WEIGHT_COLUMNS = ("trial", "study", "expert", "rank", "topsim", "rank_value", "weight", "accuracy")

# Metrics: `accuracy` (an imitator against `expert`), `topsim` (an imitator Sender, on the sample),
# `loss`, and for expert trials `validation_object_accuracy` and `validation_attribute_accuracy`.
# `expert` is "" except for `accuracy`. Epoch 0 is the untrained agent.
CURVE_COLUMNS = ("trial", "metric", "expert", "epoch", "value")

# What each expert and imitator Sender says for the first few training objects. `speaker` is an
# expert's name or an imitator's trial id; `object` and `message` are numbers joined by spaces.
SAMPLE_COLUMNS = ("speaker", "object", "message")


@dataclass(frozen=True)
class Population:
    """One set of experts, and the settings that its imitators inherit."""

    name: str
    world: dict[str, Any]  # attributes, values, train_size, seed, held_out_limit
    agents: dict[str, Any]  # use, vocab_size, message_length, hidden_size, embedding_size, ...
    training: dict[str, Any]  # learning_rate, batch_size, shuffle
    experts: dict[str, Any]  # count, epochs, entropy_coeff


@dataclass(frozen=True)
class SweepInfo:
    name: str
    populations: tuple[Population, ...]
    settings: dict[str, Any] = field(default_factory=dict)  # the sweep file, `extends` resolved
    command: str = ""
    planned: int = 0  # distinct trials, experts included; an upper bound while some wait
    done: int = 0
    failed: int = 0
    missing_by_study: dict[str, int] = field(default_factory=dict)  # "experts" too
    thresholds: tuple[float, ...] = (0.99, 0.9)  # each has a column: 0.99 is `t99`
    sol_cutoff: int | None = None  # None: the last epoch
    ties: str = "split"
    topsim_samples: tuple[int, ...] = ()  # objects on which imitators' topsim was followed
    measures: tuple[str, ...] = ()  # plug-in columns of `experts`
    axes: tuple[str, ...] = ()  # further columns of `trials`: the settings that vary
    core_seconds: float = 0.0
    provenance: dict[str, list[str]] = field(default_factory=dict)  # "processor": distinct values
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Results:
    experts: pd.DataFrame
    trials: pd.DataFrame
    weights: pd.DataFrame
    curves: pd.DataFrame
    samples: pd.DataFrame
    info: SweepInfo


def threshold_column(threshold: float) -> str:
    return f"t{round(100 * threshold, 6):g}"
