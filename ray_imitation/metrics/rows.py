"""What meanings and messages share: any container in, rows of plain labels out."""

import math
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_imitation.errors import InputError

Codes = NDArray[np.integer[Any]]
Rows = NDArray[Any] | list[Any]


def paired_rows(meanings: Any, messages: Any) -> tuple[Rows, Rows]:
    left, right = _as_rows(meanings, "meanings"), _as_rows(messages, "messages")
    if len(left) != len(right):
        raise InputError(
            f"There are {len(left):,} meanings but {len(right):,} messages. "
            "Give one row of each per object, in the same order."
        )
    return left, right


def is_integer_table(rows: Rows) -> bool:
    return isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "iub"


def is_one_hot(numbers: NDArray[np.float64]) -> bool:
    """Along the last axis. A straight-through sample is one-hot only up to rounding."""
    hot, cold = abs(numbers - 1) < 1e-4, abs(numbers) < 1e-4
    return bool((hot | cold).all() and (hot.sum(axis=-1) == 1).all())


def flat_rows(rows: Rows, name: str) -> Rows:
    """A row that is a one-hot matrix becomes its indices."""
    if len(rows) and _is_matrix(rows[0]):
        return [_one_hot_indices(row, f"{name}[{index}]") for index, row in enumerate(rows)]
    return rows


def labels_of(row: Any, name: str, index: int) -> tuple[Hashable, ...]:
    """One row as plain labels. A scalar or a string is a row of one label."""
    # Tensors hash by identity, so equal ones would count as different labels.
    row = row.tolist() if hasattr(row, "tolist") else row
    if isinstance(row, Mapping | Set):
        raise InputError(f"{name}[{index}] is a {type(row).__name__}; give a list or a tuple.")
    if isinstance(row, str) or not isinstance(row, Iterable):
        row = [row]
    return tuple(
        item if type(item) in (str, int) else _label(item, f"{name}[{index}]") for item in row
    )


def _label(item: Any, place: str) -> Hashable:
    item = item.tolist() if hasattr(item, "tolist") else item
    # pandas' NA and NaT go by name, to spare the import.
    missing = item is None or type(item).__name__ in ("NAType", "NaTType")
    if missing or (isinstance(item, float) and not math.isfinite(item)):
        raise InputError(f"{place} holds {item}, a missing value. Fill it in or leave it out.")
    if not isinstance(item, Hashable):
        raise InputError(f"{place} is nested too deeply: give one flat row of labels per object.")
    return int(item) if isinstance(item, float) and item.is_integer() else item


def _as_rows(values: Any, name: str) -> Rows:
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"{name} must hold one row per object, not be a {type(values).__name__}.")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Fill them in or leave them out.")
    rows = _from_tensor(values)
    rows = np.asarray(rows) if hasattr(rows, "__array__") else [_from_tensor(r) for r in rows]
    if isinstance(rows, np.ndarray) and rows.ndim == 0:
        raise InputError(f"{name} must hold one row per object, not a single value.")
    return rows


def _from_tensor(values: Any) -> Any:
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def _is_matrix(row: Any) -> bool:
    if isinstance(row, np.ndarray):
        return row.ndim > 1
    return isinstance(row, list | tuple) and len(row) > 0 and isinstance(row[0], list)


def _one_hot_indices(row: Any, place: str) -> NDArray[np.intp]:
    try:
        matrix = np.asarray(row, dtype=float)
    except (TypeError, ValueError):
        matrix = np.zeros(0)
    if matrix.ndim != 2 or not is_one_hot(matrix):
        raise InputError(
            f"{place} has more than one dimension but is not one-hot. "
            "For probabilities or logits, take the argmax over the last axis first. "
            "For a grid of values, flatten it: reshape(len(rows), -1)."
        )
    return matrix.argmax(axis=1)
