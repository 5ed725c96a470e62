"""One imitation trial's statistics, computed from its stored outputs and curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ray_imitation.analysis.results import ease, selection
from ray_imitation.analysis.results.frames import threshold_column
from ray_imitation.game.weights import normalised, sender_weights
from ray_imitation.spec.schema import AnalysisSection
from ray_imitation.spec.trials import TrialSpec
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Member, teacher_record
from ray_imitation.store.records import Record


@dataclass(frozen=True)
class Outcome:
    statistics: dict[str, float]
    weights: list[float]  # by rank, as are the accuracies
    accuracies: list[float]
    curves: dict[str, NDArray[Any]]
    messages: NDArray[np.int16] | None


class Outcomes:
    def __init__(self, store: Store, analysis: AnalysisSection) -> None:
        self._store = store
        self._analysis = analysis
        self._messages: dict[str, NDArray[np.int16]] = {}

    def of(self, record: Record, members: Sequence[Member]) -> Outcome | None:
        """None if one of the experts is no longer in the store."""
        speakers = [teacher_record(self._store, each.trial, each.language) for each in members]
        if not all(speakers):
            return None
        spec, curves = record.trial_spec, record.curves()
        own = [curves[accuracy_curve(spec, member)] for member in members]
        accuracies = np.array([curve[-1] for curve in own])
        messages, unmatched = None, math.nan
        if "sender" in spec.agents:
            messages = record.outputs()["message"]
            experts = [self.messages_of(speaker) for speaker in speakers if speaker]
            vocab_size, ties = spec.first_agent.vocab_size, self._analysis.ties
            weights, unmatched = sender_weights(messages, experts, vocab_size, ties)
        else:
            weights = normalised(accuracies)
        topsims = np.array([member.topsim for member in members], dtype=float)
        statistics = selection.weight_statistics(weights, topsims) | {
            "unmatched": unmatched,
            "min_accuracy": float(accuracies.min()),
            "mean_accuracy": float(accuracies.mean()),
            "imitator_topsim": record.summary.values.get("topsim", math.nan),
            "distinct_messages": record.summary.values.get("distinct_messages", math.nan),
            "seconds": record.provenance.seconds,
        }
        if len(members) == 1:
            statistics |= self._ease(record, curves, own[0])
        return Outcome(statistics, weights.tolist(), accuracies.tolist(), curves, messages)

    def messages_of(self, speaker: Record) -> NDArray[np.int16]:
        if speaker.id not in self._messages:
            self._messages[speaker.id] = speaker.outputs()["message"]
        return self._messages[speaker.id]

    def _ease(
        self, record: Record, curves: dict[str, NDArray[Any]], accuracy: NDArray[Any]
    ) -> dict[str, float]:
        epochs = curves["epoch"]
        found = {
            threshold_column(threshold): ease.epochs_to_reach(epochs, accuracy, threshold)
            for threshold in self._analysis.thresholds
        }
        found["sol"] = ease.speed_of_learning(epochs, accuracy, self._analysis.sol_cutoff)
        if "topsim" in curves:
            # Epoch 0 is left out: an untrained Sender's topsim owes nothing to imitation.
            peak = np.fmax.reduce(curves["topsim"][1:])
            found["topsim_overshoot"] = float(peak - record.summary.experts_sample_topsim[0])
        return found


def accuracy_curve(spec: TrialSpec, member: Member) -> str:
    """Curves are stored in the order of the languages' digests, which no ranking changes."""
    return f"accuracy_{spec.teachers.index(member.language)}"


def mixture_shape(members: Sequence[Member]) -> dict[str, float]:
    shape = {}
    for name, field in (("topsim", "topsim"), ("rank", "rank_value")):
        values = np.array([getattr(member, field) for member in members], dtype=float)
        shape[f"{name}_spread"] = float(values.std()) if len(values) > 1 else math.nan
        shape[f"{name}_skew"] = selection.skewness(values)
    return shape
