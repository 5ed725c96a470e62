"""Numbers and column names as a reader sees them."""

import re
from collections.abc import Iterable
from math import isfinite

from ray_imitation.analysis.results.statistics import STATISTICS
from ray_imitation.analysis.stats.intervals import Estimate

MISSING = "–"
_NAMES = {
    "validation_object_accuracy": "validation accuracy",
    "generalization_object_accuracy": "generalization accuracy",
    "zero_shot_object_accuracy": "zero-shot accuracy",
    "entropy_coeff": "λ",
    "ease_t99": "T at 99%",
    "ease_sol": "SOL",
    "condition": "objective",
    "spearman": "ρ",
    "pearson": "r",
    "published_spearman": "published ρ",
    "published_pearson": "published r",
    "partial": "partial ρ",
    "sender": "Sender",
    "receiver": "Receiver",
}


def number(value: float | None, digits: int = 2) -> str:
    if value is None or not isfinite(value):
        return MISSING
    return f"{value:z.{digits}f}".replace("-", "−")


def with_interval(estimate: Estimate, digits: int = 2, stars: str = "") -> str:
    value, low, high = (number(v, digits) for v in (estimate.value, estimate.low, estimate.high))
    return value + stars if MISSING in (value, low, high) else f"{value}{stars} [{low}, {high}]"


def legible(estimate: Estimate) -> str:
    """With a third decimal where two would show a small estimate as nothing but zeros."""
    largest = max(abs(estimate.value), abs(estimate.low), abs(estimate.high))
    return with_interval(estimate, digits=3 if 0 < largest < 0.005 else 2)


def name_of(column: str) -> str:
    if threshold := re.fullmatch(r"t(\d[\d.]*)", column):
        return f"T at {threshold[1]}%"
    return ({each.name: each.label for each in STATISTICS} | _NAMES).get(
        column, column.replace("_", " ")
    )


def accuracy_name(column: str) -> str:
    """`zero_shot_object_accuracy` is "zero-shot, per object"."""
    which, per, _ = column.rsplit("_", 2)
    return "held-out attribute" if which == "held_out" else f"{which.replace('_', '-')}, per {per}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(counts: Iterable[int]) -> str:
    values = sorted(counts)
    return str(values[0]) if values[0] == values[-1] else f"{values[0]}–{values[-1]}"
