"""One finished imitation trial, as its statistics see it. Arrays are in the order of rank."""

import math
from collections.abc import Sequence

import numpy as np

from ray_imitation.analysis.results.selection import Floats, against_shares, scaled_ranks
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
        self.ranks, self.languages = scaled_ranks(self.rank_values), languages
        self.shares = np.array([member.share for member in members], float)
        self.curves = record.curves()
        self.epochs, self.accuracies = self.curves["epoch"], self._by_rank("accuracy")
        self.raw_weights, self.unmatched = normalised(self.accuracies[:, -1]), math.nan
        self.messages: Messages | None = None
        if agent := record.trial_spec.agents.get("sender"):
            self.messages = record.outputs()["message"]
            self.raw_weights, self.unmatched = sender_weights(
                self.messages, languages, agent.vocab_size, analysis.ties, agent.end_symbol
            )
        self.weights = against_shares(self.raw_weights, self.shares)

    @property
    def chance(self) -> float:
        """The accuracy of guessing."""
        spec = self.record.trial_spec
        if self.messages is not None:
            return 1 / spec.first_agent.vocab_size
        return float(np.mean(1 / np.array(spec.world.sizes or spec.world.values)))

    def selection_curve(self) -> Floats:
        """At each evaluation. NaN throughout for released trials, which stored no weights."""
        if "weight_0" not in self.curves:
            return np.full(len(self.epochs), math.nan)
        return against_shares(self._by_rank("weight").T, self.shares) @ self.ranks

    def measure(self, name: str) -> float:
        """Of the imitator's own language."""
        return self.record.summary.values.get(name, math.nan)

    def _by_rank(self, metric: str) -> Floats:
        """[experts, evaluations]. Curves are stored by language, which no ranking changes."""
        stored = self.record.trial_spec.teachers
        return np.stack([self.curves[f"{metric}_{stored.index(m.language)}"] for m in self.members])
