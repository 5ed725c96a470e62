"""A Sender and a Receiver invent a language."""

from torch import Tensor

from ray_imitation.game.ending import END
from ray_imitation.game.losses import game_loss
from ray_imitation.game.scoring import accuracies, held_out_scores
from ray_imitation.game.training import Backend, Rows, Trainer, to_array
from ray_imitation.game.trial_io import Summary, TrialInputs, TrialOutputs
from ray_imitation.game.world import Language, generalization_objects, zero_shot_objects
from ray_imitation.metrics.summary import measure_language
from ray_imitation.spec.trials import ExpertSpec


class ExpertTrainer(Trainer):
    spec: ExpertSpec

    def __init__(self, inputs: TrialInputs, backend: Backend) -> None:
        super().__init__(inputs, backend, "expert")

    def loss(self, rows: Rows) -> Tensor:
        pair = (self.agents["sender"], self.agents["receiver"])
        batch = (self.objects[rows], self.one_hots[rows])
        return game_loss(*pair, *batch, self.spec, self.uniforms, self.running_mean)

    def evaluate(self) -> dict[str, float]:
        guesses = self.reconstructions_of(self.messages_for(self.one_hots))
        return accuracies("validation", guesses, self.objects)

    def finish(self) -> TrialOutputs:
        messages = self.messages_for(self.one_hots)
        language = Language(to_array(messages), to_array(self.reconstructions_of(messages)))
        world, limit, speak = self.spec.world, self.spec.held_out_limit, self.messages_for
        unseen, zero_shot = generalization_objects(world, limit), zero_shot_objects(world, limit)
        generalization, _ = held_out_scores(self, "generalization", unseen, speak)
        one_held_out, held_out = held_out_scores(self, "zero_shot", zero_shot, speak)
        eos = END if self.spec.sender.end_symbol else None
        measures, undefined = measure_language(to_array(self.objects), language.messages, eos=eos)
        values = measures | self.evaluate() | generalization | one_held_out
        values["held_out_attribute_accuracy"] = held_out
        arrays = {"message": language.messages, "reconstruction": language.reconstructions}
        return TrialOutputs(arrays, Summary(values, undefined, language.digest))
