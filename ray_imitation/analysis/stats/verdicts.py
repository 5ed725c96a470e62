"""The rule that turns an interval into a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from math import inf, isnan

import pandas as pd

from ray_imitation.analysis.stats.intervals import NOISE, Estimate

MINIMUM = {"mixture": 3, "expert": 8, "seed": 3}


class Verdict(StrEnum):
    SUPPORTED = "supported"
    SUPPORTED_IN_PART = "supported in part"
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
    obstacle: str = ""  # why there can be no verdict, whatever the interval

    @cached_property
    def estimate(self) -> Estimate:
        return self.estimator(self.rows)

    @property
    def verdict(self) -> Verdict:
        return self._ruling[0]

    @property
    def reason(self) -> str:
        return self._ruling[1]

    @cached_property
    def experts(self) -> set[str]:
        return set() if self.unit == "seed" else set().union(*self.rows["members"])

    @property
    def fragile(self) -> bool:
        """Whether leaving out one expert changes the verdict."""
        return any(self.without(expert).verdict != self.verdict for expert in self.experts)

    def without(self, expert: str) -> "Evidence":
        if expert not in self.experts or self.obstacle:
            return self
        return replace(self, rows=self.rows[[expert not in each for each in self.rows["members"]]])

    @property
    def holds_if(self) -> str:
        if self.above == self.below:
            return f"= {self.above:g}"
        return f"> {self.above:g}" if self.below == inf else f"< {self.below:g}"

    @cached_property
    def _ruling(self) -> tuple[Verdict, str]:
        if self.obstacle:
            return Verdict.INCONCLUSIVE, self.obstacle
        if len(self.rows) < MINIMUM[self.unit]:
            return Verdict.INCONCLUSIVE, f"fewer than {MINIMUM[self.unit]} {self.unit}s"
        if self.unit == "mixture" and len(self.experts) < MINIMUM["expert"]:
            return Verdict.INCONCLUSIVE, f"fewer than {MINIMUM['expert']} experts"
        low, high = self.estimate.low, self.estimate.high
        if isnan(low):
            return Verdict.INCONCLUSIVE, f"the {self.unit}s are too alike to give an interval"
        if low > self.above + NOISE and high < self.below - NOISE:
            return Verdict.SUPPORTED, f"the whole interval is {self.holds_if}"
        ruled_out = high < self.above - NOISE or low > self.below + NOISE
        if self.above == self.below:
            if ruled_out:
                return Verdict.CONTRADICTED, f"the interval excludes {self.above:g}"
            return Verdict.INCONCLUSIVE, f"the interval includes {self.above:g}"
        if ruled_out:
            return Verdict.CONTRADICTED, f"no part of the interval is {self.holds_if}"
        return Verdict.INCONCLUSIVE, f"only part of the interval is {self.holds_if}"
