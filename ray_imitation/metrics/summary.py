"""Every measure of one language at once, with reasons in place of warnings."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ray_imitation.metrics import disentanglement
from ray_imitation.metrics.messages import ABSENT
from ray_imitation.metrics.rows import Codes
from ray_imitation.metrics.strings import DoubtfulInputWarning
from ray_imitation.metrics.topographic import topsim_of_codes
from ray_imitation.metrics.undefined import Undefined


def measure_language(
    meanings: Any, messages: Any, eos: int | None = None
) -> tuple[dict[str, float], dict[str, str]]:
    """The value of each measure, and the reason for each that is NaN.

    With `eos`, nothing from that symbol on counts, and the values include `mean_length`.
    """
    # An agent's messages are symbols, whatever they look like.
    with warnings.catch_warnings(action="ignore", category=DoubtfulInputWarning):
        codes = disentanglement.encode(meanings, messages, eos, pad=None)
    values, reasons = {}, {}
    for name, measure in _MEASURES.items():
        try:
            values[name] = measure(*codes)
        except Undefined as reason:
            values[name], reasons[name] = math.nan, str(reason)
    if eos is not None:
        values["mean_length"] = float((codes[1] != ABSENT).sum(axis=1).mean())
    return values, reasons


def position_entropy(messages: Codes) -> float:
    """The mean over positions of the entropy of the symbols there, in bits."""
    return float(np.mean([disentanglement.entropy(column) for column in messages.T]))


def _symbol_entropy(_: Codes, messages: Codes) -> float:
    symbols = messages[messages != ABSENT]
    if len(symbols) == 0:
        raise Undefined("no message has a symbol")
    return disentanglement.entropy(symbols)


def _distinct_messages(_: Codes, messages: Codes) -> float:
    return len(np.unique(messages, axis=0))


_MEASURES: dict[str, Callable[[Codes, Codes], float]] = {
    "topsim": topsim_of_codes,
    "posdis": disentanglement.posdis_of_codes,
    "bosdis": disentanglement.bosdis_of_codes,
    "context_independence": disentanglement.context_independence_of_codes,
    "symbol_entropy": _symbol_entropy,
    "distinct_messages": _distinct_messages,
}
