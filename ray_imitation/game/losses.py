"""The game's and the imitation's losses, as functions of agents and a batch."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor, nn

from ray_imitation.game.ending import END, spoken, until_end
from ray_imitation.game.objectives import Batch, Policy
from ray_imitation.spec.trials import PlayingSpec

Objective = Callable[[Batch], Tensor]
RunningMean = Callable[[str, Tensor], Tensor]
_NEVER = -1e4  # a logit whose probability is 0, and whose entropy term is not NaN


class Uniforms(Protocol):
    def __call__(self, *shape: int) -> Tensor: ...


def game_loss(
    sender: nn.Module,
    receiver: nn.Module,
    objects: Tensor,
    one_hots: Tensor,
    spec: PlayingSpec,
    uniforms: Uniforms,
    running_mean: RunningMean,
) -> Tensor:
    """The Receiver descends its cross-entropy, and the Sender does so by REINFORCE."""
    messages, logits = sampled_speech(sender, one_hots, spec, uniforms)
    receiver_loss = listening_loss(receiver, messages, objects)

    speech, cost = Policy(logits), receiver_loss.detach()
    log_probs, entropies = speech.log_prob(messages), speech.entropy()
    if spec.sender.end_symbol:
        mask = spoken(messages)
        log_probs, entropies = log_probs * mask, (entropies * mask).sum(-1) / mask.sum(-1)
        cost = cost + spec.length_cost * (messages != END).sum(-1)
    sender_loss = (cost - running_mean("loss", cost.mean())) * log_probs.sum(-1)
    return (receiver_loss + sender_loss).mean() - spec.entropy_coeff * entropies.mean()


def sampled_speech(
    sender: nn.Module, one_hots: Tensor, spec: PlayingSpec, uniforms: Uniforms
) -> tuple[Tensor, Tensor]:
    draws = uniforms(len(one_hots), spec.sender.message_length)
    messages, logits = sender.speak(one_hots, draws)  # type: ignore[operator]
    return until_end(messages) if spec.sender.end_symbol else messages, logits


def listening_loss(receiver: nn.Module, messages: Tensor, objects: Tensor) -> Tensor:
    """For each object, the cross-entropy averaged over attributes."""
    return -Policy(receiver(messages)).log_prob(objects).mean(-1)


def imitation_loss(
    objective: Objective,
    logits: Tensor,
    targets: Tensor,
    uniforms: Uniforms,
    running_mean: RunningMean,
    end_symbol: bool = False,
    shares: Tensor | None = None,
) -> Tensor:
    """Padding and shares act on the logits, so that they bind any objective, a user's too."""
    mask = spoken(targets) if end_symbol else None
    if mask is not None:
        # Past the end the agent is sure to say the end symbol: no loss, entropy or gradient.
        sure = _NEVER * (torch.arange(logits.shape[-1], device=logits.device) != END)
        logits = torch.where(mask[..., None] == 1, logits, sure.to(logits.dtype))
    if shares is not None:
        # The same values, but each expert's gradient counts by its share and not by 1/k.
        fixed = logits.detach()
        logits = fixed + (len(shares) * shares)[:, None, None, None] * (logits - fixed)
    return objective(Batch(logits, targets, lambda: uniforms(*targets.shape), running_mean, mask))
