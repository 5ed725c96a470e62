"""In a worker: a trial as Tune runs it. Jobs and results travel as values; no disk is shared."""

import sys
from typing import Any

from ray import tune

from ray_imitation.execution.protocol import Failed, Job, Progress, Report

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
    def setup(self, config: dict[str, Any]) -> None:
        self.job: Job = config["job"].take()
        self.run: Any = None
        sys.breakpointhook = lambda *_, **__: None  # Ray's own waits for a debugger to attach

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        report = self._advance()
        done = not isinstance(report, Progress)
        if done:
            self.run = None
        return {"report": Opaque(report), "done": done}

    def _advance(self) -> Report:
        # An error is returned and not raised, so that Tune's errors all mean a lost process.
        try:
            from ray_imitation.execution.worker import TrialRun, prepare_process

            if self.run is None:
                prepare_process(self.config["threads"])
                self.run = TrialRun(self.job, self.config["has_gpu"])
            report: Report = self.run.advance(min(STEP_SECONDS, self.job.checkpoint_seconds))
        except (Exception, SystemExit) as error:
            return Failed.of(self.job, error)
        return report
