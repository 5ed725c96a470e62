"""Runs in the driver: its handle on MLflow's process. Nothing here can fail a sweep."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from ray_imitation.spec.trials import TrialSpec
from ray_imitation.store.plan import Plan
from ray_imitation.subprocesses import Child
from ray_imitation.terminal import Display
from ray_imitation.tracking.connection import environment_for
from ray_imitation.tracking.protocol import (
    NOTHING_LOST,
    Destination,
    Reply,
    SweepEnded,
    TrialEnded,
    TrialProgress,
    Update,
)

OFF = "none"
_SILENCE_SECONDS = 90  # after which MLflow is taken to hang


class Tracker:
    def __init__(self, child: Child | None, replies: SimpleQueue[Reply], display: Display) -> None:
        self._child, self._replies, self._display = child, replies, display

    def replan(self, plan: Plan) -> None:
        self._send(plan)

    def progress(self, spec: TrialSpec, points: list[dict[str, float]]) -> None:
        self._send(TrialProgress(spec, points))

    def finished(self, spec: TrialSpec) -> None:
        self._send(TrialEnded(spec, failed=False))

    def failed(self, spec: TrialSpec) -> None:
        self._send(TrialEnded(spec, failed=True))

    def complete(self, report: Path) -> None:
        """Wait until the mirror is whole, for as long as it makes headway."""
        self._send(SweepEnded(report))
        deadline = time.monotonic() + _SILENCE_SECONDS
        while self._child and time.monotonic() < deadline:
            if self._listen(timeout=1):
                deadline = time.monotonic() + _SILENCE_SECONDS
            self._display.show("Updating MLflow", 1)
        if self._child:
            self._display.warn(f"Warning: MLflow does not answer. {NOTHING_LOST}")

    def _send(self, update: Update) -> None:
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
    if uri == OFF:
        yield Tracker(None, replies, display)
        return
    ended = Reply(f"the process that updates MLflow stopped. {NOTHING_LOST}", is_last=True)
    # Its output is dropped, since libraries print addresses with their passwords.
    environment = environment_for(os.environ)
    child = Child(
        "ray_imitation.tracking.sync_main", environment, subprocess.DEVNULL, replies, ended
    )
    try:
        experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        child.send(Destination(out, uri, experiment))
        yield Tracker(child, replies, display)
    finally:
        child.close(patience=3)
