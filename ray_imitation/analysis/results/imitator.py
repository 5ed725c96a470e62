"""One finished imitation trial, as its statistics see it. Arrays are in the order of rank."""

import math
from collections.abc import Sequence

import numpy as np

from ray_imitation.analysis.results.selection import Floats, scaled_ranks
from ray_imitation.game.weights import Messages, normalised, sender_weights
from ray_imitation.spec.schema import AnalysisSection
from ray_imitation.store.plan import Member
from ray_imitation.store.records import Record


class Imitator:
    def __init__(
        self,
        record: Record,
        members: Sequence[Member],
        languages: Sequence[Messages],
        analysis: AnalysisSection,
    ) -> None:
        self.record, self.members, self.analysis, self.k = record, members, analysis, len(members)
        self.topsims = np.array([member.topsim for member in members], float)
        self.rank_values = np.array([member.rank_value for member in members], float)
        self.ranks = scaled_ranks(self.rank_values)
        self.curves = record.curves()
        self.epochs, self.accuracies = self.curves["epoch"], self._by_rank("accuracy")
        self.weights, self.unmatched = normalised(self.accuracies[:, -1]), math.nan
        self.messages: Messages | None = None
        if agent := record.trial_spec.agents.get("sender"):
            self.messages = record.outputs()["message"]
            self.weights, self.unmatched = sender_weights(
                self.messages, languages, agent.vocab_size, analysis.ties, agent.end_symbol
            )

    def measure(self, name: str) -> float:
        """Of the imitator's own language."""
        return self.record.summary.values.get(name, math.nan)

    def _by_rank(self, metric: str) -> Floats:
        """[experts, evaluations]. Curves are stored by language, which no ranking changes."""
        stored = self.record.trial_spec.teachers
        return np.stack([self.curves[f"{metric}_{stored.index(m.language)}"] for m in self.members])
