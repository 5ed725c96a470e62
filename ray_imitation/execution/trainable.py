"""In a worker: a trial as Tune runs it. Jobs and results travel as values; no disk is shared."""

import sys
from typing import Any

from ray import tune

from ray_imitation.execution.protocol import Failed, Jobs, Report

STEP_SECONDS = 3.0


class Opaque:
    """Carries something large through Tune, which would otherwise copy, print and keep it."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def take(self) -> Any:
        content, self.content = self.content, None
        return content

    def __deepcopy__(self, memo: object) -> "Opaque":
        return self

    def __repr__(self) -> str:
        return "opaque"


class Trial(tune.Trainable):
    worker: Any = None  # outlives the unit of work, as this process does

    def setup(self, config: dict[str, Any]) -> None:
        self.jobs: Jobs = config["jobs"].take()
        self.seconds = min(STEP_SECONDS, self.jobs[0].checkpoint_seconds)
        self.must_end = False
        sys.breakpointhook = lambda *_, **__: None  # Ray's own waits for a debugger to attach

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if self.must_end:
            # Tune reuses a process unless it raises, and an error carries no reports.
            raise RuntimeError("The worker was replaced after another trial's error.")
        reports = self._train()
        is_over = not (self.worker and self.worker.is_busy)
        self.must_end = is_over and (not self.worker or self.worker.is_spoiled)
        return {"reports": Opaque(reports), "done": is_over and not self.must_end}

    def _train(self) -> list[Report]:
        if jobs := self.jobs:
            self.jobs = ()
            try:
                from ray_imitation.execution.worker import Worker, prepare_process
            except Exception as error:
                return [Failed.of(job, error, may_pass_elsewhere=True) for job in jobs]
            prepare_process(self.config["threads"])
            self.worker = self.worker or Worker(self.config["has_gpu"])
            self.worker.take(jobs)
        return self.worker.step(self.seconds)
