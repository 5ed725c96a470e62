"""The permutation test of a correlation."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]

EXACT_UP_TO = 8
PERMUTATIONS = 9999


def correlation_p(x: Floats, y: Floats, adjust: Callable[[Floats], Floats] | None = None) -> float:
    """The two-sided p-value of Pearson's r, or of Spearman's ρ if given ranks.

    Exact up to 8 pairs, and seeded above. `adjust` is applied to each reordering of y.
    """

    def correlation(reordered: Floats, axis: int) -> Floats:
        ys = adjust(reordered) if adjust else reordered
        ys = ys - ys.mean(axis, keepdims=True)
        sizes = np.linalg.norm(ys, axis=axis) * np.linalg.norm(x - x.mean())
        # Rounded, so that orders with the same correlation count as ties even where it is 0.
        return np.round(ys @ (x - x.mean()) / np.where(sizes > 0, sizes, np.inf), 12)

    test = stats.permutation_test(
        (y,),
        correlation,
        permutation_type="pairings",
        vectorized=True,
        n_resamples=np.inf if len(y) <= EXACT_UP_TO else PERMUTATIONS,
        batch=2000,
        rng=0,
    )
    return float(test.pvalue)
