"""In a worker: one trial, a few seconds at a time. Knows nothing of Ray or of the store."""

import json
import os
import platform
import time
from datetime import UTC, datetime
from importlib.metadata import version

import safetensors.torch
import torch

from ray_imitation import __version__
from ray_imitation.execution.protocol import Finished, Job, Progress
from ray_imitation.kernels.backends import start_trainer
from ray_imitation.machine import processor
from ray_imitation.store.records import Provenance, pack
from ray_imitation.store.states import FACTS, split_state


def prepare_process(threads: int) -> None:
    torch.set_num_threads(threads)
    # Saturated gates make gradients denormal, which some processors handle a hundred times slower.
    torch.set_flush_denormal(True)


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
        self.trainer = start_trainer(job, job.backend, "cuda" if on_gpu else "cpu")
        self.seconds = 0.0
        self.resumed_at: list[int] = []
        if job.checkpoint:
            self._restore(job.checkpoint)
        self.saved_at = self.seconds
        self.points_sent, self.epoch_sent = 0, self.trainer.epoch

    def advance(self, seconds: float) -> Progress | Finished:
        """Train for about this long, and at least one epoch."""
        trainer, started = self.trainer, time.monotonic()
        if trainer.finished:
            return self._finish()
        while True:
            trainer.advance()
            if trainer.finished or time.monotonic() - started >= seconds:
                break
        self.seconds += time.monotonic() - started
        due = self.seconds - self.saved_at >= self.job.checkpoint_seconds
        if trainer.finished and not due:
            return self._finish()
        points, self.points_sent = trainer.curve[self.points_sent :], len(trainer.curve)
        checkpoint = self._checkpoint() if due else None
        trial, epoch = self.job.spec.id, trainer.epoch
        trained, self.epoch_sent = epoch - self.epoch_sent, epoch
        return Progress(trial, epoch, self.seconds, points, checkpoint, self.notice, trained)

    def _finish(self) -> Finished:
        started, spec = time.monotonic(), self.job.spec
        outputs = self.trainer.finish()
        weights = safetensors.torch.save(self.trainer.weights())
        self.seconds += time.monotonic() - started
        files = pack(spec, outputs, self._provenance(), self.trainer.curve, weights)
        return Finished(spec.id, files, self.notice, self.trainer.epoch - self.epoch_sent)

    def _provenance(self) -> Provenance:
        on_gpu = self.trainer.device.type == "cuda"
        return Provenance(
            seconds=round(self.seconds, 3),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            resumed_at=self.resumed_at,
            backend=self.trainer.backend.name,
            device=torch.cuda.get_device_name() if on_gpu else "cpu",
            assigned_gpu=os.environ.get("CUDA_VISIBLE_DEVICES") if self.has_gpu else None,
            threads=torch.get_num_threads(),
            processor=processor(),
            ray_imitation=__version__,
            python=platform.python_version(),
            torch=version("torch"),
            numba=version("numba"),
            numpy=version("numpy"),
        )

    def _checkpoint(self) -> bytes:
        self.saved_at = self.seconds
        tensors, facts = self.trainer.state()
        facts |= {"seconds": self.seconds, "resumed_at": self.resumed_at}
        # A long curve would outgrow the metadata, which is limited to 100 MB.
        curve = bytearray(json.dumps(facts.pop("curve")).encode())
        tensors["curve"] = torch.frombuffer(curve, dtype=torch.uint8)
        return safetensors.torch.save(tensors, {FACTS: json.dumps(facts)})

    def _restore(self, checkpoint: bytes) -> None:
        facts, content = split_state(checkpoint)
        tensors = safetensors.torch.load(content)
        if "curve" in tensors:
            facts["curve"] = json.loads(tensors.pop("curve").numpy().tobytes())
        self.trainer.restore(tensors, facts)
        self.seconds, self.resumed_at = facts["seconds"], [*facts["resumed_at"], facts["epoch"]]
