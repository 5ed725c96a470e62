"""A trained agent, rebuilt from its trial's weights."""

import safetensors.torch
import torch
from torch import nn

from ray_imitation.game.training import shape_of
from ray_imitation.spec.components import AGENT, bind
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.trials import AgentSpec, Role, TrialSpec


def stored_agent(
    weights: bytes, name: str, role: Role, agent: AgentSpec, spec: TrialSpec, code: PluginCode
) -> nn.Module:
    """The plain PyTorch module, on the CPU and ready to evaluate."""
    with torch.random.fork_rng(devices=[]):
        module: nn.Module = bind(AGENT, agent.architecture, code)(role, shape_of(spec, agent))
    tensors, prefix = safetensors.torch.load(weights), f"{name}."
    module.load_state_dict(
        {
            key.removeprefix(prefix): value
            for key, value in tensors.items()
            if key.startswith(prefix)
        }
    )
    return module.eval()
