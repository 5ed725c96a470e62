"""Numbers and column names as a reader sees them."""

import re
from collections.abc import Iterable
from math import isfinite

from ray_imitation.analysis.intervals import Estimate

MISSING = "–"
_NAMES = {
    "context_independence": "context independence",
    "validation_object_accuracy": "validation accuracy",
    "generalization_object_accuracy": "generalization accuracy",
    "zero_shot_object_accuracy": "zero-shot accuracy",
    "sol": "SOL",
    "sender": "Sender",
    "receiver": "Receiver",
}


def number(value: float | None, digits: int = 2) -> str:
    if value is None or not isfinite(value):
        return MISSING
    return f"{value:z.{digits}f}".replace("-", "−")


def interval(low: float, high: float, digits: int = 2) -> str:
    if not (isfinite(low) and isfinite(high)):
        return MISSING
    return f"[{number(low, digits)}, {number(high, digits)}]"


def with_interval(estimate: Estimate, digits: int = 2, stars: str = "") -> str:
    bounds = interval(estimate.low, estimate.high, digits)
    value = number(estimate.value, digits) + stars
    return value if MISSING in (bounds, value) else f"{value} {bounds}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def name_of(column: str) -> str:
    if threshold := re.fullmatch(r"t(\d[\d.]*)", column):
        return f"T at {threshold[1]}%"
    return _NAMES.get(column, column)


def accuracy_name(column: str) -> str:
    """`zero_shot_object_accuracy` is "zero-shot, per object"."""
    which, per, _ = column.rsplit("_", 2)
    return "held-out attribute" if which == "held_out" else f"{which.replace('_', '-')}, per {per}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(counts: Iterable[int]) -> str:
    values = sorted(counts)
    return str(values[0]) if values[0] == values[-1] else f"{values[0]}–{values[-1]}"
