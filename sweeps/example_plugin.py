"""The plug-ins of plugin.yaml. docs/extending.md explains what each is given."""

import numpy as np
from pandas import DataFrame
from torch import Tensor

from ray_imitation.game.objectives import Batch


def generalized_cross_entropy(batch: Batch, q: float = 0.5) -> Tensor:
    """Supervision as q nears 0, and the expected reward at q = 1."""
    return ((1 - (q * batch.log_prob(batch.targets)).exp()) / q).mean()


def repetition(meanings: np.ndarray, messages: np.ndarray) -> float:
    """The share of symbols that repeat the one before."""
    return float((messages[:, 1:] == messages[:, :-1]).mean())


def against_the_best(experts: DataFrame, k: int, count: int = 3) -> list[list[str]]:
    """The highest-ranked expert, with each of the `count` lowest runs of k - 1 others."""
    *others, best = experts.index
    return [[*others[start : start + k - 1], best] for start in range(count)]
