"""One new agent imitates several experts at once."""

import warnings
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ray_imitation.game.ending import END
from ray_imitation.game.losses import imitation_loss
from ray_imitation.game.training import Backend, Trainer, to_array
from ray_imitation.game.trial_io import Summary, TrialInputs, TrialOutputs
from ray_imitation.game.weights import normalised, sender_weights, symbol_matches
from ray_imitation.game.world import Language
from ray_imitation.metrics import topsim
from ray_imitation.metrics.summary import measure_language
from ray_imitation.spec.components import OBJECTIVE, bind
from ray_imitation.spec.trials import ImitationSpec

# topsim is followed at evaluations this far apart: all the early ones, where it might overshoot.
TOPSIM_SPACING = 1.1


class ImitatorTrainer(Trainer):
    """`languages` are in the order of `spec.languages`, as are the curves and outputs."""

    spec: ImitationSpec

    def __init__(self, inputs: TrialInputs, backend: Backend) -> None:
        spec, languages = inputs.spec, inputs.languages
        assert isinstance(spec, ImitationSpec)
        super().__init__(
            inputs,
            backend,
            f"imitation{spec.generation}"
            + ("".join(spec.languages) if spec.initial_weights == "own" else ""),
        )
        self.languages = languages
        self.shares = torch.tensor(spec.shares, device=self.device) if spec.shares else None
        self.ends = spec.agent.end_symbol and spec.role == "sender"
        self.objective = bind(OBJECTIVE, spec.objective, inputs.code)
        self.messages = self.on_device(np.stack([language.messages for language in languages]))
        self.targets = self.messages  # [experts, objects, positions]
        if spec.role == "receiver":
            self.targets = self.on_device(np.stack([each.reconstructions for each in languages]))

    def loss(self, rows: slice | Tensor) -> Tensor:
        agent: Any = self.agents[self.spec.role]
        messages, targets = self.messages[:, rows], self.targets[:, rows]
        if self.spec.role == "sender":
            logits = agent.follow(self.one_hots[rows], messages)
        else:
            logits = agent(messages.flatten(0, 1)).unflatten(0, messages.shape[:2])
        draws = (self.uniforms, self.running_mean)
        return imitation_loss(self.objective, logits, targets, *draws, self.ends, self.shares)

    def evaluate(self) -> dict[str, float]:
        answers = to_array(self._answers())
        if self.spec.role == "sender":
            experts, vocab_size = (
                [each.messages for each in self.languages],
                self.spec.agent.vocab_size,
            )
            counts = [symbol_matches(answers, expert, self.ends) for expert in experts]
            accuracies = np.array([right.sum() / length.sum() for right, length in counts])
            weights, _ = sender_weights(answers, experts, vocab_size, end_symbol=self.ends)
        else:
            accuracies = (answers == to_array(self.targets)).mean((1, 2))
            weights = normalised(accuracies)
        point = {f"accuracy_{expert}": share for expert, share in enumerate(accuracies.tolist())}
        if len(weights) > 1:
            point |= {f"weight_{expert}": weight for expert, weight in enumerate(weights.tolist())}
        if self.spec.topsim_sample and self._topsim_is_due():
            point["topsim"] = self._sample_topsim(answers)
        return point

    def finish(self) -> TrialOutputs:
        answers = to_array(self._answers())
        if self.spec.role == "receiver":
            return TrialOutputs({f"reconstruction{at}": each for at, each in enumerate(answers)})
        measures, undefined = measure_language(to_array(self.objects), answers, eos=self._eos)
        sampled = [
            self._sample_topsim(each.messages) for each in self.languages if self.spec.topsim_sample
        ]
        language = Language(answers, to_array(self.objects))
        summary = Summary(measures, undefined, language.digest, sampled)
        return TrialOutputs({"message": answers}, summary)

    @property
    def _eos(self) -> int | None:
        return END if self.ends else None

    def _answers(self) -> Tensor:
        if self.spec.role == "sender":
            return self.messages_for(self.one_hots)
        flat = self.reconstructions_of(self.messages.flatten(0, 1))
        return flat.unflatten(0, self.messages.shape[:2])

    def _topsim_is_due(self) -> bool:
        last = next((point["epoch"] for point in reversed(self.curve) if "topsim" in point), 0)
        return self.finished or self.epoch >= TOPSIM_SPACING * last

    def _sample_topsim(self, messages: NDArray[np.int16]) -> float:
        sample = slice(self.spec.topsim_sample)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an untrained Sender may well say one thing only
            return topsim(to_array(self.objects[sample]), messages[sample], eos=self._eos)
