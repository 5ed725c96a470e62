"""The rule that turns an interval into a verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import inf, isnan

from ray_imitation.analysis.intervals import NOISE, Estimate
from ray_imitation.analysis.settings import Setting
from ray_imitation.analysis.units import Units

MINIMUM_UNITS = {"mixture": 3, "expert": 8}


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Detail:
    """A number shown beside a verdict. It decides nothing."""

    label: str
    estimate: Estimate
    note: str = ""


@dataclass(frozen=True)
class Evidence:
    """One part of a claim, measured in one setting. It holds between `above` and `below`."""

    part: str
    setting: Setting
    estimate: Estimate
    unit: str
    above: float = 0.0
    below: float = inf
    notes: tuple[str, ...] = ()
    details: tuple[Detail, ...] = ()

    @property
    def verdict(self) -> Verdict:
        low, high = self.estimate.low, self.estimate.high
        if self.estimate.n < MINIMUM_UNITS[self.unit]:
            return Verdict.INCONCLUSIVE
        if low > self.above + NOISE and high < self.below - NOISE:
            return Verdict.SUPPORTED
        if high < self.above - NOISE or low > self.below + NOISE:
            return Verdict.CONTRADICTED
        return Verdict.INCONCLUSIVE

    @property
    def holds_if(self) -> str:
        if self.below == inf:
            return f"> {self.above:g}"
        return f"< {self.below:g}" if self.above == -inf else f"inside ±{self.below:g}"

    @property
    def reason(self) -> str:
        if self.verdict == Verdict.SUPPORTED:
            return f"the whole interval is {self.holds_if}"
        if self.verdict == Verdict.CONTRADICTED:
            return f"no part of the interval is {self.holds_if}"
        if self.estimate.n < MINIMUM_UNITS[self.unit]:
            return f"fewer than {MINIMUM_UNITS[self.unit]} {self.unit}s"
        if isnan(self.estimate.low):
            return f"too few {self.unit}s differ to give an interval"
        return f"only part of the interval is {self.holds_if}"


@dataclass(frozen=True)
class Claim:
    number: int
    title: str
    short_title: str  # for a terminal
    where: str  # in the paper
    rule: str
    interval: str  # its kind
    needs: str  # the trials without which it is not tested
    parts: tuple[str, ...]
    gather: Callable[[Units], Iterable[Evidence]]
    needs_topsim_ranking: bool = False


@dataclass(frozen=True)
class Decision:
    claim: Claim
    evidence: tuple[Evidence, ...]  # at most one for each part
    elsewhere: tuple[Evidence, ...]  # the same statistics in the other settings

    @property
    def verdict(self) -> Verdict:
        verdicts = {each.verdict for each in self.evidence}
        if not verdicts:
            return Verdict.NOT_TESTED
        if Verdict.CONTRADICTED in verdicts:
            return Verdict.CONTRADICTED
        return Verdict.SUPPORTED if verdicts == {Verdict.SUPPORTED} else Verdict.INCONCLUSIVE

    @property
    def parts_not_run(self) -> list[str]:
        tested = {each.part for each in self.evidence}
        return [part for part in self.claim.parts if part not in tested]

    @property
    def coverage(self) -> str:
        """How much of the claim the verdict is about, where that is not all of it."""
        if self.evidence and self.parts_not_run:
            return f"{len(self.evidence)} of {len(self.claim.parts)} parts run"
        return ""

    @property
    def why_not_tested(self) -> str:
        if self.evidence:
            return ""
        columns = sorted({each.setting.rank_by for each in self.elsewhere} - {"topsim"})
        if columns and self.claim.needs_topsim_ranking:
            return (
                f"The claim is about topsim, and these mixtures are ranked by {', '.join(columns)}."
                " The same statistic for that ranking is below."
            )
        if self.elsewhere:
            return "Only other settings have the trials for it. Their statistics are below."
        return f"It needs {self.claim.needs}."
