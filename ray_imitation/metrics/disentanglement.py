"""Measures that ask whether a position or a symbol stands for one attribute or concept."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ray_imitation.metrics.meanings import encode_meanings
from ray_imitation.metrics.messages import ABSENT, encode_messages
from ray_imitation.metrics.rows import Codes, paired_rows
from ray_imitation.metrics.undefined import Undefined, check_varied, or_nan


def posdis(meanings: Any, messages: Any, *, eos: Hashable = None, pad: Hashable = None) -> float:
    """Positional disentanglement: how far each position tells of one attribute only.

    Each message is cut before its first `eos` and stripped of `pad`. Past a message's end a
    position holds "nothing", a value of its own. An undefined value is NaN, with a warning.
    """
    return or_nan("posdis", posdis_of_codes, *encode(meanings, messages, eos, pad))


def bosdis(meanings: Any, messages: Any, *, eos: Hashable = None, pad: Hashable = None) -> float:
    """Bag-of-symbols disentanglement: how far each symbol's count tells of one attribute only.

    Every symbol counts, 0 too, unless it is given as `eos` or `pad`. An undefined value is NaN,
    with a warning.
    """
    return or_nan("bosdis", bosdis_of_codes, *encode(meanings, messages, eos, pad))


def context_independence(
    meanings: Any, messages: Any, *, eos: Hashable = None, pad: Hashable = None
) -> float:
    """How far each (attribute, value) pair has a symbol of its own.

    The scale is small: one symbol per concept scores 1 / attributes². An undefined value is NaN,
    with a warning.
    """
    codes = encode(meanings, messages, eos, pad)
    return or_nan("context_independence", context_independence_of_codes, *codes)


def encode(meanings: Any, messages: Any, eos: Hashable, pad: Hashable) -> tuple[Codes, Codes]:
    meanings, messages = paired_rows(meanings, messages)
    return encode_meanings(meanings), encode_messages(messages, eos, pad)


def posdis_of_codes(meanings: Codes, messages: Codes) -> float:
    check_varied(messages, meanings)
    return _mean_information_gap(meanings, messages.T)


def bosdis_of_codes(meanings: Codes, messages: Codes) -> float:
    check_varied(messages, meanings)
    objects, symbols = _occurrences(messages)
    order = np.argsort(symbols, kind="stable")
    by_symbol = np.split(objects[order], np.flatnonzero(np.diff(symbols[order])) + 1)
    counts = (np.bincount(users, minlength=len(messages)) for users in by_symbol)
    return _mean_information_gap(meanings, counts)


def context_independence_of_codes(meanings: Codes, messages: Codes) -> float:
    check_varied(messages, meanings)
    objects, symbols = _occurrences(messages)
    uses = np.bincount(symbols)
    scores = []
    for values in meanings.T:
        # Only the cells that occur: values × symbols may be too large for a table.
        cells, counts = np.unique(values[objects] * len(uses) + symbols, return_counts=True)
        concept, symbol = np.divmod(cells, len(uses))
        most_used_first = np.lexsort((symbol, -counts, concept))
        best = most_used_first[np.unique(concept, return_index=True)[1]]
        row_sums = np.bincount(concept, weights=counts)[concept[best]]
        column_sums = uses[symbol[best]] * meanings.shape[1]
        scores.append(counts[best] ** 2 / (row_sums * column_sums))
    return float(np.concatenate(scores).mean())


def entropy(codes: Codes) -> float:
    """In bits."""
    sparse = codes.max() > 16 * len(codes)
    counts = np.unique(codes, return_counts=True)[1] if sparse else np.bincount(codes)
    shares = counts[counts > 0] / len(codes)
    return float((shares * np.log2(1 / shares)).sum())


def _mean_information_gap(meanings: Codes, features: Iterable[Codes]) -> float:
    if meanings.shape[1] < 2:
        raise Undefined("it compares the two most informative attributes, and there is only one")
    attributes = [(values, entropy(values)) for values in np.ascontiguousarray(meanings.T)]
    gaps = []
    for feature in features:
        if feature.min() == feature.max():
            continue
        own, levels = entropy(feature), int(feature.max()) + 1
        information = sorted(
            own + theirs - entropy(values * levels + feature) for values, theirs in attributes
        )
        gaps.append((information[-1] - information[-2]) / own)
    if not gaps:
        raise Undefined("every message has the same symbols, in some order")
    return min(float(np.mean(gaps)), 1.0)


def _occurrences(messages: Codes) -> tuple[Codes, Codes]:
    objects, positions = np.nonzero(messages != ABSENT)
    return objects, messages[objects, positions]
