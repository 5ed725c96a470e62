"""Senders and Receivers that play, are replaced, and imitate one another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ray_imitation.game.losses import (
    RunningMean,
    game_loss,
    imitation_loss,
    listening_loss,
    sampled_speech,
)
from ray_imitation.game.round_measures import languages_of, round_measures, weights_on_teachers
from ray_imitation.game.rounds import Rounds
from ray_imitation.game.training import Backend, Rows, Trainer, to_array
from ray_imitation.game.trial_io import TrialInputs, TrialOutputs
from ray_imitation.spec.components import OBJECTIVE, bind
from ray_imitation.spec.trials import PopulationSpec, Role


class PopulationTrainer(Trainer):
    """Its agents are `sender0`, `receiver0`, `sender1` and so on; a member is such a pair."""

    spec: PopulationSpec
    continuable = False

    def __init__(self, inputs: TrialInputs, backend: Backend) -> None:
        # The experts' stream, so that one pair with no rounds trains as an expert does.
        super().__init__(inputs, backend, "expert")
        self.schedule = self.spec.schedule
        if self.schedule.imitate:
            self.objective = bind(OBJECTIVE, self.schedule.imitate.objective, inputs.code)
        self.rounds = Rounds(self.schedule, self.spec.seed)
        self.taught = torch.empty(0)  # each Sender's language as it stood before this round

    def train_epoch(self) -> Tensor:
        now = self.rounds.moment(self.epoch)
        accuracies = self._accuracies(now.round - 1)
        newcomers = self.rounds.newcomers(now.round, accuracies) if now.round else []
        if now.begins_round:
            self.taught = languages_of(self, self.schedule.size)
            self._forget("imitation/")
            for member in newcomers:
                for role in self.schedule.replace.new_roles:
                    self._replace(member, role, now.round)

        pairs = self.rounds.pairs(self.epoch)
        if now.step == "imitate":
            lessons = self.rounds.teachers(now.round, accuracies).items()
            losses = [self._imitate(student, teachers, now.round) for student, teachers in lessons]
        elif now.step == "warm up":
            losses = [self._warm_up(*pair) for pair in pairs if pair[1] in newcomers]
        else:
            losses = [self._play(*pair) for pair in pairs]
        return torch.stack(losses).mean()

    def build_agents(self) -> None:
        for member in range(self.spec.schedule.size):
            for role in self.spec.agents:
                self.build(f"{role}{member}", role, *([member] if member else []))

    def evaluation_is_due(self) -> bool:
        now = self.rounds.moment(self.epoch - 1)
        return now.ends_round or now.ends_imitation

    def evaluate(self) -> dict[str, float]:
        now = self.rounds.moment(self.epoch - 1)
        point: dict[str, float] = {"round": now.round}
        if now.ends_imitation:
            lessons = self.rounds.teachers(now.round, self._accuracies(now.round - 1))
            point |= weights_on_teachers(self, lessons, self.taught)
        if now.ends_round:
            point |= round_measures(self, self.spec, with_matrix=self.finished)
        return point

    def finish(self) -> TrialOutputs:
        arrays = {}
        for member, messages in enumerate(languages_of(self, self.schedule.size)):
            guesses = self.reconstructions_of(messages, f"receiver{member}")
            arrays[f"message{member}"] = to_array(messages)
            arrays[f"reconstruction{member}"] = to_array(guesses)
        return TrialOutputs(arrays)

    def try_out(self) -> None:
        self._play(0, 0)
        self.taught = languages_of(self, self.schedule.size)
        for student, teachers in self.rounds.teachers(1, [0] * self.schedule.size).items():
            self._imitate(student, teachers, 1)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, facts = super().state()
        return tensors | {"taught": self.taught.to("cpu", torch.int16)}, facts

    def restore(self, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
        super().restore(tensors, facts)
        self.taught = tensors["taught"].to(self.device, torch.int64)

    def _play(self, speaker: int, listener: int) -> Tensor:
        names = (f"sender{speaker}", f"receiver{listener}")
        sender, receiver = (self.agents[name] for name in names)
        baselines = self._baselines_under(f"play/{names[0]}/")

        def loss(rows: Rows) -> Tensor:
            batch = (self.objects[rows], self.one_hots[rows])
            return game_loss(sender, receiver, *batch, self.spec, self.uniforms, baselines)

        return self.train(loss, names, key=("play", *names))

    def _warm_up(self, speaker: int, listener: int) -> Tensor:
        names = (f"sender{speaker}", f"receiver{listener}")
        sender, receiver = (self.agents[name] for name in names)

        def loss(rows: Rows) -> Tensor:
            with torch.no_grad():
                messages, _ = sampled_speech(sender, self.one_hots[rows], self.spec, self.uniforms)
            return listening_loss(receiver, messages, self.objects[rows]).mean()

        return self.train(loss, names[1:], key=("warm up", *names))

    def _imitate(self, student: int, teachers: Sequence[int], round_: int) -> Tensor:
        name = f"sender{student}"
        # The teachers are one Sender or all, so this is a view, which a GPU's replay can rely on.
        messages = self.taught[teachers[0] : teachers[-1] + 1]
        baselines, ends = self._baselines_under(f"imitation/{name}/"), self.spec.sender.end_symbol

        def loss(rows: Rows) -> Tensor:
            targets = messages[:, rows]
            logits = self.agents[name].follow(self.one_hots[rows], targets)  # type: ignore[operator]
            return imitation_loss(self.objective, logits, targets, self.uniforms, baselines, ends)

        if (shown := self.rounds.shown(round_, len(self.objects))) is None:
            return self.train(loss, [name], key=("imitate", name, round_))
        return self.train(loss, [name], among=torch.from_numpy(shown).to(self.device))

    def _replace(self, member: int, role: Role, round_: int) -> None:
        self.build(f"{role}{member}", role, member, round_)
        self._forget(f"play/{role}{member}/")

    def _accuracies(self, round_: int) -> list[float]:
        """Each member's at the end of that round, if it has ended."""
        names = [f"validation_object_accuracy/{member}" for member in range(self.schedule.size)]
        points = (p for p in reversed(self.curve) if p["round"] == round_ and names[0] in p)
        return next(([point[name] for name in names] for point in points), [])

    def _baselines_under(self, prefix: str) -> RunningMean:
        return lambda name, value: self.running_mean(prefix + name, value)

    def _forget(self, prefix: str) -> None:
        for name in [name for name in self.baselines if name.startswith(prefix)]:
            del self.baselines[name]
