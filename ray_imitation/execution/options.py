"""In every process: how a sweep is run. None of this is part of a trial's identity."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from ray_imitation.errors import InputError, suggestion

TRIALS_PER_GPU = 8  # by default: CUDA has as many queues to a card
MOST_TRIALS_PER_GPU = 32  # PyTorch has no more streams
BACKENDS = ("auto", "tuned", "reference")


@dataclass
class Options:
    """The flags of `ray-imitation sweep`."""

    address: str | None = None  # none means a private, local Ray
    cpus_per_trial: float = 1
    gpus_per_trial: float | None = None
    trials_per_gpu: int | None = None
    wait_for_nodes: bool = False
    backend: str = "auto"
    tracking_uri: str | None = None
    checkpoint_seconds: float = 60
    in_process: bool = False
    experiment: str | None = None

    def __post_init__(self) -> None:
        if (backend := self.backend) not in BACKENDS:
            raise InputError(f"--backend: unknown '{backend}'. {suggestion(backend, BACKENDS)}")
        if not _is_share_or_count(self.cpus_per_trial):
            raise InputError("--cpus-per-trial: must be a whole number, or from 0.01 to 1")
        if self.gpus_per_trial and not _is_share_or_count(self.gpus_per_trial):
            raise InputError("--gpus-per-trial: must be 0, a whole number, or from 0.01 to 1")
        if self.trials_per_gpu not in (None, *range(1, MOST_TRIALS_PER_GPU + 1)):
            raise InputError(f"--trials-per-gpu: must be from 1 to {MOST_TRIALS_PER_GPU}")
        if not 0 < self.checkpoint_seconds < math.inf:
            raise InputError("--checkpoint-seconds: must be more than 0")
        if self.in_process and self.address not in (None, "local"):
            raise InputError("--in-process trains here, with no Ray: leave out --address")
        address = self.address or os.environ.get("RAY_ADDRESS") or "local"
        self.address = None if address == "local" else address
        self.tracking_uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus_per_trial))

    @property
    def thread_limits(self) -> dict[str, str]:
        libraries = ("OMP", "OPENBLAS", "MKL")
        return {f"{library}_NUM_THREADS": str(self.threads) for library in libraries}


def _is_share_or_count(amount: float) -> bool:
    return 0.01 <= amount < 1 or (amount >= 1 and amount % 1 == 0)
