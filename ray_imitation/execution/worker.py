"""In a worker: a unit of work, a few seconds at a time. Knows nothing of Ray or of the store."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ray_imitation.execution.protocol import MACHINE_ERRORS, Failed, Job, Jobs, Progress, Report
from ray_imitation.execution.trial_run import TrialRun, train_in_turns
from ray_imitation.game.training import DivergedError


def prepare_process(threads: int) -> None:
    torch.set_num_threads(threads)
    # Saturated gates make gradients denormal, which some processors handle a hundred times slower.
    torch.set_flush_denormal(True)


class Worker:
    """An error may leave anything behind, so the process is replaced after one.

    After a machine's error, such as a card's, that is done at once. After another, the remaining
    trials finish first.
    """

    def __init__(self, has_gpu: bool) -> None:
        self.has_gpu = has_gpu
        self.is_spoiled = False
        self._trials_begun = 0
        self._jobs: Jobs = ()
        self._runs: dict[str, TrialRun] = {}
        self._reports: list[Report] = []

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs or self._runs)

    def take(self, jobs: Jobs) -> None:
        self._jobs = jobs
        if self.has_gpu:
            gc.collect()  # what a failed trial still holds of the card

    def step(self, seconds: float) -> list[Report]:
        self._reports = []
        while self._jobs:
            job, self._jobs = self._jobs[0], self._jobs[1:]
            self._trials_begun += 1
            try:
                self._runs[job.spec.id] = TrialRun(job, self.has_gpu)
            except BaseException as error:
                self._fail(job, error)
        with self._blaming():
            train_in_turns(list(self._runs.values()), seconds)
            for trial, run in list(self._runs.items()):
                self._reports.append(report := run.report())
                if not isinstance(report, Progress):
                    del self._runs[trial]
        return self._reports

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            culprit = next((run for run in self._runs.values() if run.error is error), None)
            if culprit is None:
                raise
            self._fail(culprit.job, error)

    def _fail(self, job: Job, error: BaseException) -> None:
        self._runs.pop(job.spec.id, None)
        is_own, is_machines = isinstance(error, DivergedError), isinstance(error, MACHINE_ERRORS)
        had_company = self._trials_begun > 1
        self._reports.append(Failed.of(job, error, not is_own and (is_machines or had_company)))
        self.is_spoiled |= not is_own
        if is_machines:
            self._jobs, self._runs = (), {}
