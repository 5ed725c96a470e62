"""Topographic similarity: do similar meanings get similar messages?"""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_imitation.errors import InputError, suggestion
from ray_imitation.metrics import pairs
from ray_imitation.metrics.meanings import encode_meanings
from ray_imitation.metrics.messages import encode_messages, symbol_sequences
from ray_imitation.metrics.pairs import Distance, Floats
from ray_imitation.metrics.rows import Codes, Rows, paired_rows
from ray_imitation.metrics.undefined import Undefined, check_enough, check_varied, or_nan

MEANING_DISTANCES = ("hamming", "euclidean", "cosine")
MESSAGE_DISTANCES = ("levenshtein", "normalized_levenshtein", "hamming")
CORRELATIONS = ("spearman", "pearson")
MAX_OBJECTS = 200_000
MAX_LISTED_OBJECTS = 6_000


def topsim(
    meanings: Any,
    messages: Any,
    *,
    meaning_distance: str | Distance = "hamming",
    message_distance: str | Distance = "levenshtein",
    correlation: str = "spearman",
    eos: Hashable = None,
    pad: Hashable = None,
    sample: int | None = None,
    seed: int = 0,
) -> float:
    """The correlation of meaning distance with message distance, over all pairs of objects.

    A distance is a name or a function of two meanings (as given) or two messages (as tuples).
    Each message is cut before its first `eos` and stripped of `pad`. With `sample`, only that
    many objects are used, drawn by `seed`. An undefined value is NaN, with a warning.
    """
    _check_choice("meaning_distance", meaning_distance, MEANING_DISTANCES)
    _check_choice("message_distance", message_distance, MESSAGE_DISTANCES)
    _check_choice("correlation", str(correlation), CORRELATIONS)
    meanings, messages = paired_rows(meanings, messages)
    chosen = _chosen_objects(len(meanings), sample, seed)

    def correlate() -> float:
        check_enough(len(chosen), 3)
        if meaning_distance == "hamming" and isinstance(message_distance, str):
            codes = encode_meanings(meanings)[chosen], encode_messages(messages, eos, pad)[chosen]
            return topsim_of_codes(*codes, message_distance, correlation)
        _check_few(len(chosen), MAX_LISTED_OBJECTS, "with this distance")
        in_messages = _listed_messages(messages, chosen, message_distance, eos, pad)
        in_meanings = _listed_meanings(meanings, chosen, meaning_distance)
        return _correlate(in_meanings, in_messages, np.ones(len(in_meanings)), correlation)

    return or_nan("topsim", correlate)


def topsim_of_codes(
    meanings: Codes, messages: Codes, distance: str = "levenshtein", correlation: str = "spearman"
) -> float:
    check_enough(len(meanings), 3)
    _check_few(len(meanings), MAX_OBJECTS, "exactly")
    check_varied(messages, meanings)
    in_meanings, in_messages, counts = pairs.joint_histogram(meanings, messages, distance)
    return _correlate(in_meanings, in_messages, counts, correlation)


def topsim_of_features(features: NDArray[np.floating[Any]], messages: Codes) -> float:
    """With the cosine distance, and on a fixed sample if there are too many objects."""
    chosen = _chosen_objects(len(messages), MAX_LISTED_OBJECTS, seed=0)
    check_enough(len(chosen), 3)
    check_varied(messages[chosen])
    in_meanings = pairs.listed_cosine(features[chosen])
    in_messages = pairs.listed_message_distances(messages[chosen], "levenshtein")
    return _correlate(in_meanings, in_messages, np.ones(len(in_meanings)), "spearman")


def _listed_meanings(meanings: Rows, chosen: Codes, distance: str | Distance) -> Floats:
    if distance == "hamming":
        return pairs.listed_hamming(encode_meanings(meanings)[chosen])
    rows = [meanings[index] for index in chosen]
    if isinstance(distance, str):
        return pairs.listed_vector_distances(rows, distance)
    return pairs.listed_calls(rows, distance, "meaning_distance")


def _listed_messages(
    messages: Rows, chosen: Codes, distance: str | Distance, eos: Hashable, pad: Hashable
) -> Floats:
    if isinstance(distance, str):
        codes = encode_messages(messages, eos, pad)[chosen]
        check_varied(codes)
        return pairs.listed_message_distances(codes, distance)
    sequences = symbol_sequences(messages, eos, pad)
    return pairs.listed_calls([sequences[index] for index in chosen], distance, "message_distance")


def _correlate(in_meanings: Floats, in_messages: Floats, counts: Floats, kind: str) -> float:
    """The correlation of two distances, each entry standing for `counts` pairs."""
    centred = []
    for name, distances in (("meanings", in_meanings), ("messages", in_messages)):
        if distances.min() == distances.max():
            raise Undefined(f"every two {name} are the same distance apart")
        values = _average_ranks(distances, counts) if kind == "spearman" else distances
        centred.append(values - np.average(values, weights=counts))
    x, y = centred
    spread = np.sqrt((counts * x * x).sum() * (counts * y * y).sum())
    return float(np.clip((counts * x * y).sum() / spread, -1, 1))


def _average_ranks(values: Floats, counts: Floats) -> Floats:
    level = np.unique(values, return_inverse=True)[1]
    tied = np.bincount(level, weights=counts)
    return (tied.cumsum() - (tied - 1) / 2)[level]


def _chosen_objects(total: int, sample: int | None, seed: int) -> Codes:
    if sample is None:
        return np.arange(total)
    for name, value, least in (("sample", sample, 3), ("seed", seed, 0)):
        if not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} is {value!r}; give a whole number of at least {least}.")
    return np.sort(np.random.default_rng(seed).choice(total, min(sample, total), replace=False))


def _check_choice(name: str, value: object, known: Sequence[str]) -> None:
    if not callable(value) and value not in known:
        raise InputError(f"Unknown {name} {value!r}. {suggestion(value, known)}")


def _check_few(objects: int, limit: int, how: str) -> None:
    if objects > limit:
        raise InputError(
            f"topsim compares at most {limit:,} objects {how}, and got {objects:,}. "
            "Use a sample: sample=5000 in Python, --sample 5000 on the command line."
        )
