"""Which form of an agent runs on which device."""

import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ray_imitation.game.agents import Core, Receiver, Sender, Shape
from ray_imitation.game.training import Backend, Trainer
from ray_imitation.game.trial_io import TrialInputs
from ray_imitation.kernels.adam import LeanAdam
from ray_imitation.spec.components import AGENT, bind
from ray_imitation.spec.kinds import KINDS
from ray_imitation.spec.trials import Component, Role

AgentFactory = Callable[[Role, Shape], nn.Module]


class LookupCore(Core):
    """The GPU's tuned form: the input projection is computed once per symbol, not per row."""

    def inputs(self, embeddings: Tensor) -> Tensor:
        return functional.linear(embeddings, self.cell.weight_ih, self.cell.bias_ih)

    def forward(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        sizes = (2 * self.cell.hidden_size, self.cell.hidden_size)
        projection = functional.linear(state, self.cell.weight_hh, self.cell.bias_hh)
        gate_input, candidate_input = inputs.split(sizes, 1)
        gate_projection, candidate_projection = projection.split(sizes, 1)
        reset, update = (gate_input + gate_projection).sigmoid().chunk(2, 1)
        candidate = torch.addcmul(candidate_input, reset, candidate_projection).tanh()
        hidden = self.norm(torch.lerp(candidate, state, update))
        return hidden, hidden


def start_trainer(inputs: TrialInputs, backend_name: str = "auto", device: str = "cpu") -> Trainer:
    if backend_name != "reference" and inputs.spec.first_agent.architecture.use == "gru":
        backend = tuned_backend(device)
    else:
        backend = reference_backend(device, lambda component: bind(AGENT, component, inputs.code))
    trainer: Trainer = pkgutil.resolve_name(KINDS[inputs.spec.stage].trainer)(inputs, backend)
    return trainer


def reference_backend(device: str, resolve: Callable[[Component], AgentFactory]) -> Backend:
    def build(architecture: Component, role: Role, shape: Shape) -> nn.Module:
        return resolve(architecture)(role, shape)

    def adam(weights: Iterator[nn.Parameter], learning_rate: float) -> torch.optim.Adam:
        return torch.optim.Adam([{"params": weights}], learning_rate)  # a group may be empty

    return Backend("reference", torch.device(device), build, adam)


def tuned_backend(device: str) -> Backend:
    """For GRU agents only."""

    def build(architecture: Component, role: Role, shape: Shape) -> nn.Module:
        if device != "cpu":
            return Sender(shape, LookupCore) if role == "sender" else Receiver(shape, LookupCore)
        from ray_imitation.kernels.tuned import TunedReceiver, TunedSender

        return TunedSender(shape) if role == "sender" else TunedReceiver(shape)

    adam = partial(torch.optim.Adam, fused=device != "meta" or None)
    return Backend("tuned", torch.device(device), build, LeanAdam if device == "cpu" else adam)
