"""The rule that turns an interval into a verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from math import inf, isnan

import pandas as pd

from ray_imitation.analysis.stats.intervals import NOISE, Estimate

MINIMUM = {"mixture": 3, "expert": 8}


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTED = "not tested"


@dataclass(frozen=True, eq=False)
class Evidence:
    """An estimate that is expected to lie between `above` and `below`."""

    rows: pd.DataFrame  # one for each unit, with its experts in `members`
    estimator: Callable[[pd.DataFrame], Estimate]
    unit: str
    above: float = 0.0
    below: float = inf

    @cached_property
    def estimate(self) -> Estimate:
        return self.estimator(self.rows)

    @property
    def verdict(self) -> Verdict:
        return self._ruling[0]

    @property
    def reason(self) -> str:
        return self._ruling[1]

    @property
    def holds_if(self) -> str:
        if self.above == self.below:
            return f"= {self.above:g}"
        return f"> {self.above:g}" if self.below == inf else f"< {self.below:g}"

    @cached_property
    def _ruling(self) -> tuple[Verdict, str]:
        low, high = self.estimate.low, self.estimate.high
        if self.estimate.n < MINIMUM[self.unit]:
            return Verdict.INCONCLUSIVE, f"fewer than {MINIMUM[self.unit]} {self.unit}s"
        if isnan(low):
            return Verdict.INCONCLUSIVE, f"too few {self.unit}s differ to give an interval"
        if low > self.above + NOISE and high < self.below - NOISE:
            return Verdict.SUPPORTED, f"the whole interval is {self.holds_if}"
        if high < self.above - NOISE or low > self.below + NOISE:
            return Verdict.CONTRADICTED, f"no part of the interval is {self.holds_if}"
        return Verdict.INCONCLUSIVE, f"only part of the interval is {self.holds_if}"
