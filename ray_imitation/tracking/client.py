"""The driver's side of tracking, and its messages to MLflow's process. It never fails a sweep."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from ray_imitation.spec.trials import TrialSpec
from ray_imitation.store.plan import Plan
from ray_imitation.subprocesses import Child
from ray_imitation.terminal import Display

NOTHING_LOST = "Results are safe in the store. Once MLflow works, the next run fills the gaps."
_SILENCE_SECONDS = 90  # after which MLflow is taken to hang
MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default one call to a server that is down takes four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class TrialProgress:
    spec: TrialSpec
    points: list[dict[str, float]]


@dataclass(frozen=True)
class TrialEnded:
    spec: TrialSpec
    failed: bool


@dataclass(frozen=True)
class SweepEnded:
    report: Path


Update = Plan | TrialProgress | TrialEnded | SweepEnded


@dataclass(frozen=True)
class Reply:
    """Any reply also tells the driver that MLflow's process is not hung."""

    warning: str = ""
    is_last: bool = False


class Tracker:
    def __init__(self, child: Child | None, replies: SimpleQueue[Reply], display: Display) -> None:
        self._child, self._replies, self._display = child, replies, display

    def complete(self, report: Path) -> None:
        """Wait until MLflow has every result, for as long as it makes progress."""
        self.send(SweepEnded(report))
        deadline = time.monotonic() + _SILENCE_SECONDS
        while self._child and time.monotonic() < deadline:
            if self._listen(timeout=1):
                deadline = time.monotonic() + _SILENCE_SECONDS
            self._display.show("Updating MLflow", 1)
        if self._child:
            self._display.warn(f"Warning: MLflow does not answer. {NOTHING_LOST}")

    def send(self, update: Update) -> None:
        while self._child and self._listen(timeout=0):
            pass
        if self._child:
            self._child.send(update)

    def _listen(self, timeout: float) -> bool:
        try:
            reply = self._replies.get(timeout=timeout)
        except Empty:
            return False
        if reply.warning:
            self._display.warn(f"Warning: {reply.warning}")
        if reply.is_last:
            self._child = None
        return True


@contextmanager
def tracking(
    uri: str | None, out: Path, display: Display, experiment: str | None = None
) -> Iterator[Tracker]:
    replies: SimpleQueue[Reply] = SimpleQueue()
    if uri == "none":
        yield Tracker(None, replies, display)
        return
    ended = Reply(f"the process that updates MLflow stopped. {NOTHING_LOST}", is_last=True)
    # Its output is dropped, since libraries print addresses with their passwords.
    environment = MLFLOW_SETTINGS | dict(os.environ)
    environment.pop("MLFLOW_TRACKING_URI", None)
    module = "ray_imitation.tracking.sync_main"
    child = Child(module, environment, subprocess.DEVNULL, replies, ended)
    try:
        child.send((out, uri, experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")))
        yield Tracker(child, replies, display)
    finally:
        child.close(patience=3)
