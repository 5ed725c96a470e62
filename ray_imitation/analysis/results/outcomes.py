"""An imitation trial's statistics, computed from its stored outputs and curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ray_imitation.analysis.results.imitator import Imitator
from ray_imitation.analysis.results.selection import skewness
from ray_imitation.analysis.results.statistics import statistics_with
from ray_imitation.game.weights import Messages
from ray_imitation.spec.schema import AnalysisSection
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Member, teacher_record
from ray_imitation.store.records import Curves, Record


@dataclass(frozen=True)
class Outcome:
    imitator: Imitator
    statistics: dict[str, float]
    weights: list[float]  # by rank
    curves: Curves


class Outcomes:
    def __init__(self, store: Store, analysis: AnalysisSection) -> None:
        self._store, self._analysis = store, analysis
        self._messages: dict[str, Messages] = {}
        self.statistics = statistics_with(analysis.thresholds)

    def of(self, record: Record, members: Sequence[Member]) -> Outcome | None:
        """None if one of the experts is no longer in the store."""
        teachers = [teacher_record(self._store, each.trial, each.language) for each in members]
        if not all(teachers):
            return None
        languages = [self.messages_of(teacher) for teacher in teachers if teacher]
        imitator = Imitator(record, members, languages, self._analysis)
        statistics = {each.name: each.of(imitator) for each in self.statistics}
        return Outcome(imitator, statistics, imitator.raw_weights.tolist(), imitator.curves)

    def messages_of(self, teacher: Record) -> Messages:
        if teacher.id not in self._messages:
            self._messages[teacher.id] = teacher.outputs()["message"]
        return self._messages[teacher.id]


def mixture_shape(members: Sequence[Member]) -> dict[str, float]:
    """What is known of a mixture's topsims before it is imitated."""
    topsims = np.array([member.topsim for member in members], float)
    spread = float(topsims.std()) if len(members) > 1 else np.nan
    return {"topsim_spread": spread, "topsim_skew": skewness(topsims)}
