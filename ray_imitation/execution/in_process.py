"""In the driver: trains one trial at a time with no Ray, so that a plug-in can be debugged."""

import sys
from bdb import BdbQuit
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from ray_imitation.execution.options import Options
from ray_imitation.execution.protocol import Capacity, Event, Failed, Job, Jobs, Progress
from ray_imitation.execution.trial_run import TrialRun
from ray_imitation.execution.worker import prepare_process


class InProcess:
    """Stands where a cluster does. Training happens while the scheduler waits for an event."""

    def __init__(self, options: Options) -> None:
        wanted = options.gpus_per_trial
        self._has_gpu = torch.cuda.is_available() if wanted is None else wanted > 0
        self._capacity: Capacity | None = Capacity(1, options.threads, self._has_gpu, "")
        self._jobs: deque[Job] = deque()
        self._run: TrialRun | None = None
        self.missed_interrupt = False

    def send(self, jobs: Jobs) -> None:
        self._jobs += jobs

    def receive(self, seconds: float) -> Event | None:
        if capacity := self._capacity:
            self._capacity = None
            return capacity
        if self.missed_interrupt:
            raise KeyboardInterrupt
        job = self._jobs[0]
        try:
            self._run = self._run or TrialRun(job, self._has_gpu)
            report: Event = self._run.advance(min(seconds, job.checkpoint_seconds))
        except BdbQuit:
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as error:
            report = Failed.of(job, error)
        if not isinstance(report, Progress):
            self._jobs.popleft()
            self._run = None
        return report


@contextmanager
def in_process(options: Options) -> Iterator[InProcess]:
    """Makes this process like a worker, and then leaves it as the caller had it."""
    threads, flushes_denormals = torch.get_num_threads(), sys.float_info.min / 2 == 0
    may_use_gpu = options.gpus_per_trial != 0 and torch.cuda.is_available()
    cards = [torch.cuda.current_device()] if may_use_gpu else []
    workers, usual_hook = InProcess(options), sys.unraisablehook

    def note_interrupt(unraisable: Any) -> None:
        # Python drops a Ctrl-C that lands in a finalizer, and the tuned agents have one a batch.
        if unraisable.exc_type is KeyboardInterrupt:
            workers.missed_interrupt = True
        else:
            usual_hook(unraisable)

    with torch.random.fork_rng(cards), torch.enable_grad(), threadpool_limits(options.threads):
        try:
            prepare_process(options.threads)
            sys.unraisablehook = note_interrupt
            yield workers
        finally:
            sys.unraisablehook = usual_hook
            torch.set_num_threads(threads)
            torch.set_flush_denormal(flushes_denormals)
