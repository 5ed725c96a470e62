"""In Tune's process: a searcher that hands out the jobs, and a callback that returns reports."""

from pathlib import Path
from queue import Empty
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from ray_imitation.execution.protocol import Jobs, Lost, Progress, Started
from ray_imitation.execution.trainable import Opaque
from ray_imitation.subprocesses import Parent


class _Stateless:
    """Tune pickles its hooks for `Tuner.restore`, which the store makes needless."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class JobSearcher(_Stateless, Searcher):
    def __init__(self, parent: Parent, shared: dict[str, Any]) -> None:
        super().__init__()
        self._parent, self._shared = parent, shared
        self._live: set[str] = set()

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        try:
            # With nothing to run, Tune would ask only once a second.
            jobs: Jobs = self._parent.inbox.get(block=not self._live)
        except Empty:
            return None
        self._live.add(trial_id)
        return {"trials": [job.spec.id for job in jobs], "jobs": Opaque(jobs), **self._shared}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._live.discard(trial_id)

    def save(self, checkpoint_path: str) -> None:
        pass


class ReportCallback(_Stateless, tune.Callback):
    """What Tune calls a trial is a unit of work, which may hold several of ours."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._closed: dict[str, set[str]] = {}  # those that finished or failed, by unit

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        trial.config["jobs"].take()
        for each in trial.config["trials"]:
            self._parent.send(Started(each))

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        for report in result["reports"].take() or ():
            if not isinstance(report, Progress):
                self._closed.setdefault(trial.trial_id, set()).add(report.trial)
            self._parent.send(report)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        said = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
        cause = " ".join(said.strip().splitlines()[-1:])[:600]
        for each in {*trial.config["trials"]} - self._closed.pop(trial.trial_id, set()):
            self._parent.send(Lost(each, cause))
