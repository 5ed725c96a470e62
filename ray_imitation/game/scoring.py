"""How well objects come through a Sender and a Receiver."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ray_imitation.game.training import EVALUATION_ROWS, Trainer
from ray_imitation.game.world import Objects


def accuracies(split: str, guesses: Tensor, objects: Tensor) -> dict[str, float]:
    right = guesses == objects
    return {
        f"{split}_object_accuracy": _share(int(right.all(1).sum()), len(right)),
        f"{split}_attribute_accuracy": _share(int(right.sum()), right.numel()),
    }


def held_out_scores(
    trainer: Trainer, split: str, objects: Objects, speak: Callable[[Tensor], Tensor]
) -> tuple[dict[str, float], float]:
    """Accuracy on the attributes that have a seen value, and apart on those that do not."""
    first_seen = trainer.spec.world.seen_values[0].start
    counts = torch.zeros(3, dtype=torch.int64, device=trainer.device)
    for start in range(0, len(objects), EVALUATION_ROWS):
        part = trainer.on_device(objects[start : start + EVALUATION_ROWS])
        right = trainer.reconstructions_of(speak(trainer.one_hot(part))) == part
        unseen = part < first_seen
        tallies = ((right | unseen).all(1), right & ~unseen, right & unseen)
        counts += torch.stack([tally.sum() for tally in tallies])
    whole, seen, held_out = counts.tolist()
    scores = {
        f"{split}_object_accuracy": _share(whole, len(objects)),
        f"{split}_attribute_accuracy": _share(seen, int((objects >= first_seen).sum())),
        f"{split}_size": len(objects),
    }
    return scores, _share(held_out, len(objects))


def _share(count: int, total: int) -> float:
    return count / total if total else math.nan
