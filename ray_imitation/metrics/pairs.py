"""Distances between all unordered pairs of objects."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ray_imitation.errors import InputError
from ray_imitation.metrics.messages import ABSENT
from ray_imitation.metrics.rows import Codes, Rows
from ray_imitation.metrics.undefined import Undefined

Floats = NDArray[np.float64]
Distance = Callable[[Any, Any], float]

# A tile of this size stays in the processor's cache.
_TILE_ROWS, _TILE_COLUMNS = 128, 2048


def joint_histogram(meanings: Codes, messages: Codes, distance: str) -> tuple[Floats, ...]:
    """Each (Hamming distance, message distance) that occurs, and the number of pairs at it."""
    lengths = (messages != ABSENT).sum(axis=1)
    order = np.argsort(lengths, kind="stable")
    attributes, lengths = _by_column(meanings[order]), lengths[order]
    positions, texts = _by_column(messages[order]), _as_texts(messages[order])
    pairs: Counter[tuple[int, float]] = Counter()
    # Objects of one length meet only those no longer, so that the longer length is known.
    for length in np.unique(lengths).tolist():
        first, last = np.searchsorted(lengths, [length, length + 1]).tolist()
        counts = np.zeros((len(attributes) + 1, length + 1), dtype=np.int64)
        dtype = np.min_scalar_type(counts.size).type  # RapidFuzz before 3.13 needs the class
        for rows, columns in _tiles(first, last):
            cells = _mismatches(attributes, rows, columns, dtype) * dtype(length + 1)
            if distance == "hamming":
                cells += _mismatches(positions, rows, columns, dtype)
            else:
                cells += cdist(
                    texts[rows], texts[columns], scorer=Levenshtein.distance, dtype=dtype, workers=1
                )
            counted = cells[np.tri(len(cells), k=-1, dtype=bool)] if rows == columns else cells
            counts += np.bincount(counted.ravel(), minlength=counts.size).reshape(counts.shape)
        scale = max(length, 1) if distance == "normalized_levenshtein" else 1
        for differing, edits in np.argwhere(counts).tolist():
            pairs[differing, edits / scale] += int(counts[differing, edits])
    return tuple(np.array([(*key, count) for key, count in pairs.items()], dtype=float).T)


def listed_hamming(codes: Codes) -> Floats:
    rows = [(codes[at + 1 :] != codes[at]).sum(axis=1) for at in range(len(codes))]
    return np.concatenate(rows, dtype=float)


def listed_message_distances(messages: Codes, distance: str) -> Floats:
    if distance == "hamming":
        return listed_hamming(messages)
    texts = _as_texts(messages)
    edits = cdist(texts, texts, scorer=Levenshtein.distance, dtype=np.uint16, workers=1)
    lengths = np.maximum((messages != ABSENT).sum(axis=1), 1)
    rows = [edits[at, at + 1 :] for at in range(len(texts))]
    if distance == "normalized_levenshtein":
        rows = [row / np.maximum(lengths[at], lengths[at + 1 :]) for at, row in enumerate(rows)]
    return np.concatenate(rows, dtype=float)


def listed_vector_distances(meanings: Rows, distance: str) -> Floats:
    from scipy.spatial.distance import pdist

    try:
        vectors = np.asarray(meanings, dtype=float).reshape(len(meanings), -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {distance} distance needs rows of numbers: {error}") from None
    distances = _finite(pdist(vectors, distance), f"The {distance} distance")
    # Rounding error would give equal distances different ranks.
    return (distances / float(distances.max() or 1)).round(12)


def listed_cosine(features: NDArray[np.floating[Any]]) -> Floats:
    """By one matrix product, which is many times faster than SciPy's `pdist` on long vectors."""
    vectors = features.astype(float)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not norms.all():
        raise Undefined("an object's numbers are all 0, so it has no cosine distance to the others")
    vectors /= norms
    cosines = vectors @ vectors.T
    # Rounding error would give equal distances different ranks.
    return (1 - np.concatenate([row[at + 1 :] for at, row in enumerate(cosines)])).round(12)


def listed_calls(rows: Sequence[Any], distance: Distance, name: str) -> Floats:
    values = (distance(one, other) for one, other in combinations(rows, 2))
    return _finite(np.fromiter(values, dtype=float, count=comb(len(rows), 2)), name)


def _finite(distances: Floats, name: str) -> Floats:
    if not np.isfinite(distances).all():
        raise InputError(f"{name} is NaN or infinite for some pair of objects.")
    return distances


def _tiles(first: int, last: int) -> Iterator[tuple[slice, slice]]:
    """Rows `first` to `last` against themselves and all earlier rows."""
    for top in range(first, last, _TILE_ROWS):
        rows = slice(top, min(top + _TILE_ROWS, last))
        yield rows, rows
        for left in range(0, top, _TILE_COLUMNS):
            yield rows, slice(left, min(left + _TILE_COLUMNS, top))


def _by_column(codes: Codes) -> Codes:
    return np.ascontiguousarray(codes.T, dtype=np.min_scalar_type(int(codes.max())))


def _mismatches(table: Codes, rows: slice, columns: slice, dtype: type) -> Codes:
    total: Codes = np.zeros((rows.stop - rows.start, columns.stop - columns.start), dtype=dtype)
    for values in table:
        total += (values[rows, None] != values[columns]).view(np.uint8)
    return total


def _as_texts(messages: Codes) -> list[str]:
    # RapidFuzz is fastest on strings, and NumPy ends a string at the zeros that mean ABSENT.
    points = np.ascontiguousarray(messages, dtype=np.uint32)
    return points.view(f"U{points.shape[1]}").ravel().tolist()
