"""One trial on one worker, a few seconds at a time. Knows nothing of Ray or of the store."""

import json
import os
import platform
import struct
import time
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import safetensors.torch
import torch

from ray_imitation import __version__
from ray_imitation.game.experts import ExpertTraining
from ray_imitation.game.imitators import ImitatorTraining
from ray_imitation.game.training import Backend, Training
from ray_imitation.game.world import Language, training_objects
from ray_imitation.kernels.backends import reference_backend, tuned_backend
from ray_imitation.run.machine import processor
from ray_imitation.run.messages import Finished, Job, Progress
from ray_imitation.spec.components import AGENT, OBJECTIVE, bind
from ray_imitation.spec.trials import ExpertSpec
from ray_imitation.store.records import pack

_LENGTH = struct.Struct("<Q")


def prepare_process(threads: int) -> None:
    torch.set_num_threads(threads)
    # Saturated gates make gradients denormal, which some processors handle a hundred times slower.
    torch.set_flush_denormal(True)


def start_training(job: Job, device: str) -> tuple[Training, Backend]:
    spec = job.spec
    agent = spec.sender if isinstance(spec, ExpertSpec) else spec.agent
    if job.backend != "reference" and agent.architecture.use == "gru":
        backend = tuned_backend(device)
    else:
        backend = reference_backend(device, lambda component: bind(AGENT, component, job.code))
    if isinstance(spec, ExpertSpec):
        return ExpertTraining(spec, backend), backend
    objective = bind(OBJECTIVE, spec.objective, job.code)
    return ImitatorTraining(spec, job.languages, objective, backend), backend


class TrialRun:
    def __init__(self, job: Job, has_gpu: bool = False) -> None:
        self.job = job
        on_gpu = has_gpu and torch.cuda.is_available()
        self.notice = None
        if has_gpu and not on_gpu:
            self.notice = (
                "A trial was given a GPU that its PyTorch cannot use, and runs on the CPU."
            )
        self.has_gpu = has_gpu
        self.training, self.backend = start_training(job, "cuda" if on_gpu else "cpu")
        self.seconds = 0.0
        self.resumed_at: list[int] = []
        if job.checkpoint:
            self._restore(job.checkpoint)
        self.saved_at = self.seconds
        self.points_sent = 0

    def advance(self, seconds: float) -> Progress | Finished:
        """Train for about this long, and at least one epoch."""
        training, started = self.training, time.monotonic()
        if training.finished:
            return self._finish()
        while True:
            training.advance()
            if training.finished or time.monotonic() - started >= seconds:
                break
        self.seconds += time.monotonic() - started
        due = self.seconds - self.saved_at >= self.job.checkpoint_seconds
        if training.finished and not due:
            return self._finish()
        points, self.points_sent = training.curve[self.points_sent :], len(training.curve)
        checkpoint = self._checkpoint() if due else None
        trial = self.job.spec.id
        return Progress(trial, training.epoch, self.seconds, points, checkpoint, self.notice)

    def _finish(self) -> Finished:
        started, spec = time.monotonic(), self.job.spec
        outcome = self.training.finish()
        summary = outcome.summary
        if "message" in outcome.outputs:
            understood = outcome.outputs.get("reconstruction", training_objects(spec.world))
            summary = summary | {
                "language": Language(outcome.outputs["message"], understood).digest
            }
        weights = safetensors.torch.save(self.training.weights())
        self.seconds += time.monotonic() - started
        described = (spec.model_dump(mode="json"), summary, self._provenance())
        files = pack(*described, outcome.outputs, self.training.curve, weights)
        return Finished(spec.id, files, self.notice)

    def _provenance(self) -> dict[str, Any]:
        on_gpu = self.backend.device.type == "cuda"
        return {
            "seconds": round(self.seconds, 3),
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "resumed_at": self.resumed_at,
            "backend": self.backend.name,
            "device": torch.cuda.get_device_name() if on_gpu else "cpu",
            "assigned_gpu": os.environ.get("CUDA_VISIBLE_DEVICES") if self.has_gpu else None,
            "threads": torch.get_num_threads(),
            "processor": processor(),
            "ray_imitation": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in ("torch", "numba", "numpy")},
        }

    def _checkpoint(self) -> bytes:
        self.saved_at = self.seconds
        tensors, facts = self.training.state()
        head = json.dumps(facts | {"seconds": self.seconds, "resumed_at": self.resumed_at}).encode()
        return _LENGTH.pack(len(head)) + head + safetensors.torch.save(tensors)

    def _restore(self, checkpoint: bytes) -> None:
        end = _LENGTH.size + _LENGTH.unpack_from(checkpoint)[0]
        facts = json.loads(checkpoint[_LENGTH.size : end])
        self.training.restore(safetensors.torch.load(checkpoint[end:]), facts)
        self.seconds, self.resumed_at = facts["seconds"], [*facts["resumed_at"], facts["epoch"]]
