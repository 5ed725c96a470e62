"""How a sweep is run. None of this is part of a trial's identity."""

import math
import os
from dataclasses import dataclass, replace

from ray_imitation.errors import InputError, suggestion
from ray_imitation.execution.protocol import Request
from ray_imitation.execution.ray_client import reachable_address

BACKENDS = ("auto", "tuned", "reference")


@dataclass(frozen=True)
class Options:
    request: Request
    backend: str
    tracking_uri: str | None
    checkpoint_seconds: float
    in_process: bool

    @classmethod
    def checked(
        cls,
        address: str | None,
        cpus_per_trial: float,
        gpus_per_trial: float | None,
        wait_for_nodes: bool,
        backend: str,
        tracking_uri: str | None,
        checkpoint_seconds: float,
        in_process: bool,
    ) -> "Options":
        if backend not in BACKENDS:
            raise InputError(f"--backend: unknown '{backend}'. {suggestion(backend, BACKENDS)}")
        if not (0.01 <= cpus_per_trial < 1 or (cpus_per_trial >= 1 and cpus_per_trial % 1 == 0)):
            raise InputError("--cpus-per-trial: must be a whole number, or from 0.01 to 1")
        gpus = gpus_per_trial or 0
        if not (0.01 <= gpus < 1 or (gpus >= 0 and gpus % 1 == 0)):
            raise InputError("--gpus-per-trial: must be 0, a whole number, or from 0.01 to 1")
        if not 0 < checkpoint_seconds < math.inf:
            raise InputError("--checkpoint-seconds: must be more than 0")
        if in_process and address not in (None, "local"):
            raise InputError("--in-process trains here, with no Ray: leave out --address")
        address = address or os.environ.get("RAY_ADDRESS") or "local"
        request = Request(
            None if address == "local" else address, cpus_per_trial, gpus_per_trial, wait_for_nodes
        )
        tracking_uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None
        return cls(request, backend, tracking_uri, checkpoint_seconds, in_process)

    def reachable_request(self) -> Request:
        address = self.request.address
        return replace(self.request, address=address and reachable_address(address))
