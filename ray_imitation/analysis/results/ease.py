"""How fast one expert is imitated, from the imitator's validation accuracy."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def epochs_to_reach(epochs: NDArray[Any], accuracy: NDArray[Any], threshold: float) -> float:
    """T: the first evaluated epoch at the threshold. NaN if the run is censored."""
    reached = epochs[accuracy >= threshold]
    return float(reached[0]) if len(reached) else math.nan


def speed_of_learning(epochs: NDArray[Any], accuracy: NDArray[Any], cutoff: int | None) -> float:
    """SOL: the area under the curve from epoch 0 to the cut-off, divided by the cut-off.

    NaN for a run that is shorter than the cut-off.
    """
    end = epochs[-1] if cutoff is None else cutoff
    if end > epochs[-1]:
        return math.nan
    knots = np.append(epochs[epochs < end], end)
    return float(np.trapezoid(np.interp(knots, epochs, accuracy), knots) / end)


def frozen(accuracy: NDArray[Any], stop: float = 0.999) -> NDArray[Any]:
    """The curve as if training had ended on reaching `stop`."""
    reached = np.maximum.accumulate(accuracy) >= stop
    return np.where(reached, accuracy[reached.argmax()], accuracy)
