"""What each worker is given, and how many workers a cluster can run at once."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ray_imitation.execution.options import TRIALS_PER_GPU, Options
from ray_imitation.execution.protocol import Capacity

Resources = Mapping[str, float]  # of one node, as Ray counts them

_MEMORY_SHARE = 0.7  # of a GPU's free memory, which trials are planned to fill


@dataclass(frozen=True)
class Card:
    memory: int = 0  # free bytes
    problem: str | None = None


@cache
def try_card(index: int = 0) -> Card:
    """Run one operation on a GPU, since nothing else tells whether it works.

    Ray counts Apple's GPUs and GPUs whose driver is too old, and PyTorch calls a GPU available
    even if it has no kernels for it.
    """
    try:
        import torch

        if not torch.backends.cuda.is_built():
            return Card(problem="this PyTorch was built without CUDA")
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(8, 8, device=f"cuda:{index}")
            float((ones @ ones).tanh().sum())
        return Card(torch.cuda.mem_get_info(index)[0])
    except Exception as error:
        return Card(problem=str(error).strip().partition("\n")[0].rstrip("."))


def capacity_of(options: Options, nodes: Sequence[Resources], cards: Sequence[Card]) -> Capacity:
    """`cards` are the GPUs that were free to be tried when the sweep began."""
    working = [card for card in cards if not card.problem]
    cpus, gpus = options.cpus_per_trial, options.gpus_per_trial
    if gpus is None:
        gpus = float(any(node.get("GPU") for node in nodes) and bool(working or not cards))
    offers = [(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes]
    on_gpus = [gpu_workers_on(node, cpus, gpus) for node in nodes]
    spare = sum(_fitting(cores, cpus) for cores, _ in offers) - sum(on_gpus)
    kinds = [
        f"{offers.count(offer)} × ({offer[0]:g} CPU, {offer[1]:g} GPU)"
        for offer in sorted(set(offers), reverse=True)
    ]
    on_cores = spare if options.uses_spare_cores or not gpus else 0
    capacity = Capacity(cpus, gpus, on_cores, sum(on_gpus), nodes=", ".join(kinds) or "none")
    share = min(gpus, 1)
    if gpus and options.trials_per_gpu:
        return replace(capacity, together=max(1, int(options.trials_per_gpu * share)))
    if gpus and working:
        memory = _MEMORY_SHARE * share * min(card.memory for card in working)
        return replace(capacity, together=max(1, int(TRIALS_PER_GPU * share)), memory=memory)
    return capacity


def gpu_workers_on(node: Resources, cpus: float, gpus: float) -> int:
    if not gpus:
        return 0
    cards = int(node.get("GPU", 0))
    # Fractions share one GPU, and cannot be made up from the remainders of two.
    fitting = cards * _fitting(1, gpus) if gpus < 1 else _fitting(cards, gpus)
    return min(fitting, _fitting(node.get("CPU", 0), cpus))


def card_notice(options: Options, cards: Sequence[Card]) -> str | None:
    problems = "; ".join(sorted({card.problem for card in cards if card.problem}))
    if problems and not all(card.problem for card in cards):
        return f"Some GPUs cannot be used ({problems}): hide them with CUDA_VISIBLE_DEVICES."
    if problems and options.gpus_per_trial is None:
        return f"No GPU can be used ({problems}), so trials run on the cores."
    return None


def _fitting(available: float, wanted: float) -> int:
    return math.floor(available / wanted + 1e-6)
