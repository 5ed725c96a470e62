"""A new Receiver learns an imitator's language, to show how good that language is."""

import torch
from torch import Tensor

from ray_imitation.game.ending import until_end
from ray_imitation.game.losses import listening_loss
from ray_imitation.game.scoring import accuracies, held_out_scores
from ray_imitation.game.stored_agents import stored_agent
from ray_imitation.game.training import Backend, Rows, Trainer, to_array
from ray_imitation.game.trial_io import Summary, TrialInputs, TrialOutputs
from ray_imitation.game.world import generalization_objects
from ray_imitation.spec.trials import ProbeSpec


class ProbeTrainer(Trainer):
    spec: ProbeSpec

    def __init__(self, inputs: TrialInputs, backend: Backend) -> None:
        super().__init__(inputs, backend, "probe" + "".join(inputs.spec.mixture))
        self.inputs = inputs
        self.messages = self.on_device(inputs.languages[0].messages)

    def loss(self, rows: Rows) -> Tensor:
        receiver = self.agents["receiver"]
        return listening_loss(receiver, self.messages[rows], self.objects[rows]).mean()

    def evaluate(self) -> dict[str, float]:
        return accuracies("validation", self.reconstructions_of(self.messages), self.objects)

    def finish(self) -> TrialOutputs:
        spec, inputs = self.spec, self.inputs
        sender = stored_agent(inputs.weights, "sender", "sender", spec.sender, spec, inputs.code)
        sender.to(self.device)

        @torch.no_grad()
        def speak(one_hots: Tensor) -> Tensor:
            messages: Tensor = sender.speak(one_hots)[0]  # type: ignore[operator]
            return until_end(messages) if spec.sender.end_symbol else messages

        unseen = generalization_objects(spec.world, spec.held_out_limit)
        scores, _ = held_out_scores(self, "generalization", unseen, speak)
        arrays = {"reconstruction": to_array(self.reconstructions_of(self.messages))}
        return TrialOutputs(arrays, Summary(self.evaluate() | scores))
