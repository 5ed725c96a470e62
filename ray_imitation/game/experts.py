"""A Sender and a Receiver invent a language."""

import math
from typing import Any

import torch
from torch import Tensor

from ray_imitation.game.objectives import Policy
from ray_imitation.game.training import EVALUATION_ROWS, Backend, Trainer, to_array
from ray_imitation.game.trial_io import Summary, TrialInputs, TrialOutputs
from ray_imitation.game.world import Language, Objects, generalization_objects, zero_shot_objects
from ray_imitation.metrics.summary import measure_language
from ray_imitation.spec.trials import ExpertSpec


class ExpertTrainer(Trainer):
    spec: ExpertSpec

    def __init__(self, inputs: TrialInputs, backend: Backend) -> None:
        super().__init__(inputs, backend, "expert")

    def loss(self, rows: slice | Tensor) -> Tensor:
        sender: Any = self.agents["sender"]
        objects = self.objects[rows]
        uniforms = self.uniforms(len(objects), self.spec.sender.message_length)
        messages, logits = sender.speak(self.one_hots[rows], uniforms)

        guess = Policy(self.agents["receiver"](messages))
        receiver_loss = -guess.log_prob(objects).mean(-1)

        speech = Policy(logits)
        cost = receiver_loss.detach()
        advantage = cost - self.running_mean("loss", cost.mean())
        sender_loss = advantage * speech.log_prob(messages).sum(-1)
        bonus = self.spec.entropy_coeff * speech.entropy().mean()
        return (receiver_loss + sender_loss).mean() - bonus

    def evaluate(self) -> dict[str, float]:
        right = self.reconstructions_of(self.messages_for(self.one_hots)) == self.objects
        return {
            "validation_object_accuracy": int(right.all(1).sum()) / len(right),
            "validation_attribute_accuracy": int(right.sum()) / right.numel(),
        }

    def finish(self) -> TrialOutputs:
        messages = self.messages_for(self.one_hots)
        outputs = {
            "message": to_array(messages),
            "reconstruction": to_array(self.reconstructions_of(messages)),
        }
        world, limit = self.spec.world, self.spec.held_out_limit
        generalization, _ = self._score("generalization", generalization_objects(world, limit))
        zero_shot, held_out = self._score("zero_shot", zero_shot_objects(world, limit))
        measures, undefined = measure_language(to_array(self.objects), outputs["message"])
        values = measures | self.evaluate() | generalization | zero_shot
        values["held_out_attribute_accuracy"] = held_out
        language = Language(outputs["message"], outputs["reconstruction"])
        return TrialOutputs(outputs, Summary(values, undefined, language.digest))

    def _score(self, split: str, objects: Objects) -> tuple[dict[str, float], float]:
        """Accuracy on the attributes that have a seen value, and apart on those that do not."""
        counts = torch.zeros(3, dtype=torch.int64, device=self.device)
        for start in range(0, len(objects), EVALUATION_ROWS):
            part = self.on_device(objects[start : start + EVALUATION_ROWS])
            right = self.reconstructions_of(self.messages_for(self.one_hot(part))) == part
            unseen = part == 0
            tallies = ((right | unseen).all(1), right & ~unseen, right & unseen)
            counts += torch.stack([tally.sum() for tally in tallies])
        whole, seen, held_out = counts.tolist()
        scores = {
            f"{split}_object_accuracy": _share(whole, len(objects)),
            f"{split}_attribute_accuracy": _share(seen, int((objects != 0).sum())),
            f"{split}_size": len(objects),
        }
        return scores, _share(held_out, len(objects))


def _share(count: int, total: int) -> float:
    return count / total if total else math.nan
