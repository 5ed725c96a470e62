"""In Tune's process: a searcher that hands out the jobs, and a callback that returns reports."""

from queue import Empty
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from ray_imitation.execution.protocol import Job, Lost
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
            job: Job = self._parent.inbox.get(block=not self._live)
        except Empty:
            return None
        self._live.add(trial_id)
        return {"trial": job.spec.id, "job": Opaque(job), **self._shared}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._live.discard(trial_id)

    def save(self, checkpoint_path: str) -> None:
        pass


class ReportCallback(_Stateless, tune.Callback):
    def __init__(self, parent: Parent) -> None:
        self._parent = parent

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        trial.config["job"].take()

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._parent.send(result["report"].take())

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        lines = str(trial.get_pickled_error() or "").strip().splitlines()
        self._parent.send(Lost(trial.config["trial"], " ".join(lines[-3:])[:600]))
