"""In a worker: one trial, from its job or checkpoint to its files."""

import copy
import json
import os
import platform
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import safetensors.torch
import torch

from ray_imitation import __version__
from ray_imitation.execution.cards import try_card
from ray_imitation.execution.protocol import Finished, Job, Progress
from ray_imitation.game.python_state import PythonState
from ray_imitation.game.training import set_shared_generators, shared_generators
from ray_imitation.kernels.backends import start_trainer
from ray_imitation.machine import processor
from ray_imitation.store.records import Provenance, pack
from ray_imitation.store.states import FACTS, split_state


class TrialRun:
    def __init__(self, job: Job, has_gpu: bool = False) -> None:
        # A copy imports the plug-ins anew, so that no other trial leaves its mark on them.
        self.job = job = replace(job, code=copy.deepcopy(job.code))
        self.has_gpu, self._card_problem = has_gpu, try_card().problem if has_gpu else None
        on_gpu = has_gpu and not self._card_problem
        # On its own stream, a trial runs beside its neighbours and waits for none of them.
        self._stream = torch.cuda.Stream() if on_gpu else None
        self.seconds = 0.0
        self.resumed_at: list[int] = []
        self.error: BaseException | None = None
        self._generators: dict[str, torch.Tensor] = {}
        with self._turn():
            self.trainer = start_trainer(job, job.backend, "cuda" if on_gpu else "cpu")
            if job.checkpoint:
                self._restore(job.checkpoint)
        self._python_state = PythonState(job.code, self.trainer.agents)
        self._python_state_at_start = self._python_state.now()
        self._last_state: bytes | None = None
        self._saved_at, self._points_sent, self._epoch_sent = self.seconds, 0, self.trainer.epoch

    @property
    def notice(self) -> str | None:
        if self._card_problem:
            return f"A trial's GPU cannot be used ({self._card_problem}), so it runs on the CPU."
        if reason := self.trainer.passes.fallback:
            return f"Some trials run without CUDA graphs, and so more slowly: {reason}."
        if self.trainer.spec.training.precision == "reduced" and not self.trainer.backend.reduced:
            return (
                "Some trials train in full precision: `reduced` needs tuned GRU agents of an even "
                "hidden size, on a CPU with AVX-512 BF16."
            )
        return None

    def advance(self, seconds: float) -> Progress | Finished:
        train_in_turns([self], seconds)
        return self.report()

    def begin_epoch(self) -> None:
        with self._turn():
            self.trainer.begin_epoch()
            if self.trainer.epoch == self.job.spec.epochs and self.trainer.continuable:
                # Before the last evaluation, which a longer trial makes otherwise or not at all.
                self._last_state = self._state()

    def end_epoch(self) -> None:
        with self._turn():
            self.trainer.end_epoch()

    def report(self) -> Progress | Finished:
        trainer, trial = self.trainer, self.job.spec.id
        trained, self._epoch_sent = trainer.epoch - self._epoch_sent, trainer.epoch
        is_due = self.seconds - self._saved_at >= self.job.checkpoint_seconds
        with self._turn():
            if trainer.finished and not is_due:
                return Finished(trial, self._files(), self.notice, trained)
            checkpoint = (self._last_state or self._state()) if is_due else None
        self._saved_at = self.seconds if is_due else self._saved_at
        points, self._points_sent = trainer.curve[self._points_sent :], len(trainer.curve)
        seconds = self.seconds
        return Progress(trial, trainer.epoch, seconds, points, checkpoint, self.notice, trained)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Lends the trial what its process has only one of, and marks an error as its own."""
        try:
            if self._generators:
                set_shared_generators(self._generators, self.trainer.device)
            with torch.cuda.stream(self._stream) if self._stream is not None else nullcontext():
                yield
            self._generators = shared_generators(self.trainer.device)
        except BaseException as error:
            self.error = error
            raise

    def _files(self) -> dict[str, bytes]:
        started, trainer = time.monotonic(), self.trainer
        outputs, weights = trainer.finish(), safetensors.torch.save(trainer.weights())
        self.seconds += time.monotonic() - started
        is_whole = self._python_state.now() == self._python_state_at_start
        state = self._last_state if is_whole else None
        return pack(self.job.spec, outputs, self._provenance(), trainer.curve, weights, state)

    def _provenance(self) -> Provenance:
        on_gpu = self.trainer.device.type == "cuda"
        return Provenance(
            seconds=round(self.seconds, 3),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            resumed_at=self.resumed_at,
            backend=self.trainer.backend.name,
            precision="reduced" if self.trainer.backend.reduced else "full",
            fallback=self.trainer.passes.fallback,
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

    def _state(self) -> bytes:
        tensors, facts = self.trainer.state()
        facts |= {"seconds": self.seconds, "resumed_at": self.resumed_at}
        # A long curve would outgrow the metadata, which is limited to 100 MB.
        curve = bytearray(json.dumps(facts.pop("curve")).encode())
        tensors["curve"] = torch.frombuffer(curve, dtype=torch.uint8)
        return safetensors.torch.save(tensors, {FACTS: json.dumps(facts)})

    def _restore(self, state: bytes) -> None:
        facts, content = split_state(state)
        tensors = safetensors.torch.load(content)
        if "curve" in tensors:
            facts["curve"] = json.loads(tensors.pop("curve").numpy().tobytes())
        self.trainer.restore(tensors, facts)
        self.seconds, self.resumed_at = facts["seconds"], [*facts["resumed_at"], facts["epoch"]]


def train_in_turns(runs: Sequence[TrialRun], seconds: float) -> None:
    """For about this long, and an epoch at least. While one is evaluated, a GPU trains the rest."""
    deadline = (before := time.monotonic()) + seconds
    active = [run for run in runs if not run.trainer.finished]
    for run in active:
        run.begin_epoch()
    while active:
        run = active.pop(0)
        run.end_epoch()
        now = time.monotonic()
        for each in (run, *active):
            each.seconds += now - before
        if (before := now) < deadline and not run.trainer.finished:
            run.begin_epoch()
            active.append(run)
