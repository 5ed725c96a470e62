"""In a worker: whether a GPU really works.

Ray counts Apple's GPUs and cards whose driver is too old, and PyTorch calls a card available
though it has no kernels for it. Only an operation tells.
"""

import warnings
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Card:
    memory: int = 0  # free bytes
    problem: str | None = None


@cache
def try_card(index: int = 0) -> Card:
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


def try_cards(count: int) -> list[Card]:
    return [try_card(index) for index in range(count)]
