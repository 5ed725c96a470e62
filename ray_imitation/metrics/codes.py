"""What the measures take: tables of whole numbers, with a row for each object."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]

ABSENT = 0  # fills the positions after a message's end, so symbols are coded from 1


class Undefined(Exception):
    """A measure has no value. The caller reports NaN with this reason, and never 0."""


def check_varied(messages: Codes, meanings: Codes | None = None, least: int = 2) -> None:
    if len(messages) < least:
        raise Undefined(f"it needs at least {least} objects, and got {len(messages)}")
    if meanings is not None and meanings.shape[1] == 0:
        raise Undefined("the objects have no attributes")
    for name, table in (("message", messages), ("meaning", meanings)):
        if table is not None and (table == table[0]).all():
            raise Undefined(f"every object has the same {name}")


def is_one_hot(numbers: Floats) -> bool:
    """Along the last axis. A straight-through sample is one-hot only up to rounding."""
    hot, cold = abs(numbers - 1) < 1e-4, abs(numbers) < 1e-4
    return bool((hot | cold).all() and (hot.sum(axis=-1) == 1).all())
