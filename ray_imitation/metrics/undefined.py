"""A measure that has no value is NaN with a reason, never 0."""

import math
import warnings


class UndefinedMeasureWarning(RuntimeWarning):
    """A measure returned NaN. The message gives the reason."""


class Undefined(Exception):
    """Carries the reason from a computation to the caller that turns it into NaN."""


def warned_nan(measure: str, reason: Undefined) -> float:
    warnings.warn(f"{measure} is undefined: {reason}", UndefinedMeasureWarning, stacklevel=3)
    return math.nan
