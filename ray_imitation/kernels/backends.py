"""Which form of an agent runs on which device."""

import pkgutil
from collections.abc import Iterator
from functools import partial

import torch
from torch import nn

from ray_imitation.game.agents import Shape
from ray_imitation.game.python_state import PythonState
from ray_imitation.game.training import Backend, Trainer
from ray_imitation.game.trial_io import TrialInputs
from ray_imitation.kernels.adam import LeanAdam
from ray_imitation.kernels.graphs import ReplayedPasses, record_on_gpu
from ray_imitation.kernels.projected import projected_agent
from ray_imitation.spec.components import AGENT, bind
from ray_imitation.spec.kinds import KINDS
from ray_imitation.spec.trials import Role, TrialSpec


def start_trainer(inputs: TrialInputs, backend_name: str = "auto", device: str = "cpu") -> Trainer:
    """Tuned means compiled GRUs on a CPU, and on a GPU replayed passes of any agent."""
    architecture = inputs.spec.first_agent.architecture
    factory = bind(AGENT, architecture, inputs.code)
    if backend_name == "reference" or (device == "cpu" and architecture.use != "gru"):
        backend = Backend("reference", torch.device(device), factory, _plain_adam)
    elif device == "cpu":
        reduced = inputs.spec.training.precision == "reduced" and can_reduce(inputs.spec)
        build = partial(_compiled, reduced)
        backend = Backend("tuned", torch.device(device), build, LeanAdam, reduced)
    else:
        build = factory if architecture.source else partial(projected_agent, architecture.use)
        backend = Backend("tuned", torch.device(device), build, LeanAdam)
    trainer: Trainer = pkgutil.resolve_name(KINDS[inputs.spec.stage].trainer)(inputs, backend)
    if backend.name == "tuned" and device == "cuda":
        python = PythonState(inputs.code, trainer.agents, vars(trainer).values())
        trainer.passes = ReplayedPasses(trainer, python, record_on_gpu)
    return trainer


def can_reduce(spec: TrialSpec) -> bool:
    """Whether this processor has bfloat16 products, which take hidden units in pairs."""
    from ray_imitation.kernels.vectors import HAS_BFLOAT16

    return HAS_BFLOAT16 and all(agent.hidden_size % 2 == 0 for agent in spec.agents.values())


def _compiled(reduced: bool, role: Role, shape: Shape) -> nn.Module:
    from ray_imitation.kernels.tuned import TunedReceiver, TunedSender

    return (TunedSender if role == "sender" else TunedReceiver)(shape, reduced)


def _plain_adam(weights: Iterator[nn.Parameter], learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam([{"params": weights}], learning_rate)  # a group may be empty
