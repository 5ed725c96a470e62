"""One new agent imitates several experts at once."""

import warnings
from typing import Any

import numpy as np
from torch import Tensor

from ray_imitation.game.objectives import Batch
from ray_imitation.game.training import Backend, Trainer, to_array
from ray_imitation.game.trial_io import Summary, TrialInputs, TrialOutputs
from ray_imitation.game.weights import normalised, sender_weights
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
        super().__init__(inputs, backend, f"imitation{spec.generation}")
        self.languages = languages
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
        batch = Batch(logits, targets, lambda: self.uniforms(*targets.shape), self.running_mean)
        return self.objective(batch)

    def evaluate(self) -> dict[str, float]:
        answers = self._answers()
        matches = (answers == self.targets).sum((1, 2)).tolist()
        size = self.targets[0].numel()
        point = {f"accuracy_{expert}": count / size for expert, count in enumerate(matches)}
        weights = normalised(np.array(matches, float))
        if self.spec.role == "sender":
            spoken = [language.messages for language in self.languages]
            weights, _ = sender_weights(to_array(answers), spoken, self.spec.agent.vocab_size)
        if len(weights) > 1:
            point |= {f"weight_{expert}": weight for expert, weight in enumerate(weights.tolist())}
        if self.spec.topsim_sample and self._topsim_is_due():
            point["topsim"] = self._sample_topsim(answers)
        return point

    def finish(self) -> TrialOutputs:
        answers = to_array(self._answers())
        if self.spec.role == "receiver":
            return TrialOutputs({f"reconstruction{at}": each for at, each in enumerate(answers)})
        measures, undefined = measure_language(to_array(self.objects), answers)
        sampled = [self._sample_topsim(m) for m in self.messages] if self.spec.topsim_sample else []
        language = Language(answers, to_array(self.objects))
        summary = Summary(measures, undefined, language.digest, sampled)
        return TrialOutputs({"message": answers}, summary)

    def _answers(self) -> Tensor:
        if self.spec.role == "sender":
            return self.messages_for(self.one_hots)
        flat = self.reconstructions_of(self.messages.flatten(0, 1))
        return flat.unflatten(0, self.messages.shape[:2])

    def _topsim_is_due(self) -> bool:
        last = next((point["epoch"] for point in reversed(self.curve) if "topsim" in point), 0)
        return self.finished or self.epoch >= TOPSIM_SPACING * last

    def _sample_topsim(self, messages: Tensor) -> float:
        sample = slice(self.spec.topsim_sample)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an untrained Sender may well say one thing only
            return topsim(to_array(self.objects[sample]), to_array(messages[sample]))
