"""A measure that has no value is NaN with a reason, never 0."""

import math
import warnings
from collections.abc import Callable

from ray_imitation.metrics.rows import Codes


class UndefinedMeasureWarning(RuntimeWarning):
    """A measure returned NaN. The message gives the reason."""


class Undefined(Exception):
    """Carries the reason from a computation to the caller that turns it into NaN."""


def check_enough(objects: int, least: int) -> None:
    if objects < least:
        raise Undefined(f"it needs at least {least} objects, and got {objects}")


def check_varied(messages: Codes, meanings: Codes | None = None) -> None:
    check_enough(len(messages), 2)
    if meanings is not None and meanings.shape[1] == 0:
        raise Undefined("the objects have no attributes")
    for name, table in (("message", messages), ("meaning", meanings)):
        if table is not None and (table == table[0]).all():
            raise Undefined(f"every object has the same {name}")


def or_nan(name: str, measure: Callable[..., float], *arguments: object) -> float:
    try:
        return measure(*arguments)
    except Undefined as reason:
        warnings.warn(f"{name} is undefined: {reason}", UndefinedMeasureWarning, stacklevel=3)
        return math.nan
