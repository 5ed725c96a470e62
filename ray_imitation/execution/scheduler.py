"""Hand missing trials to the cluster, longest first, and commit what comes back."""

import heapq
import time
from collections import Counter
from typing import Any

from ray_imitation.display import Display
from ray_imitation.errors import InputError, SweepError
from ray_imitation.execution.protocol import (
    Capacity,
    Failed,
    Finished,
    Job,
    Lost,
    Progress,
    Refusal,
    Workers,
)
from ray_imitation.planning.cost import duration, trial_seconds
from ray_imitation.planning.planner import Planned, Planner
from ray_imitation.store.plans import save_plan
from ray_imitation.tracking.client import Tracker

MOST_LOSSES = 4  # in a row, with no checkpoint between them
_STATUS_SECONDS = 1.0
_PATIENCE_SECONDS = 60


class Scheduler:
    def __init__(
        self,
        planner: Planner,
        planned: Planned,
        command: str,
        job_settings: dict[str, Any],
        tracker: Tracker,
        display: Display,
    ) -> None:
        self.planner, self.store = planner, planner.store
        self.command, self.job_settings = command, job_settings
        self.tracker, self.display = tracker, display
        self.trained: set[str] = set()
        self.epochs_trained = 0
        self.failed: dict[str, str] = {}
        self._queue: list[tuple[bool, float, str]] = []
        self._sent: dict[str, int | None] = {}  # the epoch, once it is under way
        self._costs: dict[str, float] = {}  # of the trials that are still to do
        self._losses: Counter[str] = Counter()
        self._capacity: Capacity | None = None
        self._estimated, self._spent = 1.0, 1.0  # seconds of the same work, to calibrate the costs
        self._seconds: dict[str, float] = {}
        self._shown_at = self._heard_at = time.monotonic()
        self._adopt(planned)

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self._sent)

    def run(self, workers: Workers) -> None:
        while self.has_work:
            if self._capacity:
                # Pending trials let Tune reuse a worker, and tell an autoscaler to grow.
                slots = self._capacity.slots
                while self._queue and len(self._sent) < slots + max(2, slots // 2):
                    workers.send(self._job(heapq.heappop(self._queue)[2]))
            if event := workers.receive(_STATUS_SECONDS):
                self._handle(event)
                self._heard_at = time.monotonic()
            if time.monotonic() - self._shown_at >= _STATUS_SECONDS:
                self._show()

    def _adopt(self, planned: Planned) -> None:
        self.planned, self.plan = planned, self.planner.plan(planned, self.command)
        self.planner.teachers.save_measures()
        save_plan(self.plan, self.store)
        self.tracker.replan(self.plan)
        for notice in self.plan.notices:
            self.display.warn(notice)
        backend, awaited = self.job_settings["backend"], set().union(*planned.awaited)
        waiting = [trial_seconds(spec, backend) for spec in planned.waiting_specs().values()]
        self._waiting_cost = sum(waiting)
        for trial, spec in planned.specs.items():
            if trial in self._costs or trial in self.failed or self.store.get(trial):
                continue
            if cause := self.store.damaged.get(trial):
                aside = self.store.set_aside(trial)
                self.display.warn(f"{spec.label} is damaged ({cause}). It is set aside as {aside}.")
            self.store.discard(f"failures/{trial}")
            self._costs[trial] = trial_seconds(spec, backend)
            heapq.heappush(self._queue, (trial not in awaited, -self._costs[trial], trial))
        self._left = sum(self._costs.values())

    def _job(self, trial: str) -> Job:
        self._sent[trial] = None
        inputs = self.planner.inputs_of(self.planned.specs[trial])
        return Job(**vars(inputs), checkpoint=self.store.checkpoint(trial), **self.job_settings)

    def _handle(self, event: object) -> None:
        if isinstance(event, Progress | Finished):
            self.epochs_trained += event.epochs_trained
            if event.notice:
                self.display.warn(event.notice)
        match event:
            case Refusal(message, bad_input):
                raise InputError(message) if bad_input else SweepError(message)
            case Capacity():
                self._resize(event)
            case Progress(trial) if trial in self._sent:
                if event.checkpoint:
                    self.store.save_checkpoint(trial, event.checkpoint)
                    del self._losses[trial]
                self._sent[trial], self._seconds[trial] = event.epoch, event.seconds
                self.tracker.progress(self.planned.specs[trial], event.points)
            case Finished(trial, files) if trial in self._sent:
                self._commit(trial, files)
            case Failed(trial, cause, details) if trial in self._sent:
                self._fail(trial, cause, details)
            case Lost(trial, cause) if trial in self._sent:
                self._retry(trial, cause)

    def _resize(self, capacity: Capacity) -> None:
        self._capacity, asked = capacity, capacity.asked
        if capacity.slots:
            self.display.say(f"Running up to {capacity.slots} at once, each with {asked}.")
        else:
            self.display.say(f"Waiting for a node with {asked}. Now there are: {capacity.detail}.")

    def _commit(self, trial: str, files: dict[str, bytes]) -> None:
        spec = self.planned.specs[trial]
        record = self.store.commit(trial, spec.label, files)
        self.trained.add(trial)
        self._estimated += self._costs[trial]
        self._spent += record.provenance.seconds
        self._close(trial)
        self.tracker.finished(spec)
        for awaited in self.planned.awaited:
            awaited.discard(trial)
        if not all(self.planned.awaited):
            self._adopt(self.planner.resolve())

    def _fail(self, trial: str, cause: str, details: str = "") -> None:
        spec = self.planned.specs[trial]
        self.store.write(
            f"failures/{trial}", {"label": spec.label, "cause": cause, "details": details}
        )
        if cause not in self.failed.values():
            self.display.warn(f"{spec.label} ({trial}) failed: {cause}")
        self.failed[trial] = cause
        self._close(trial)
        self.tracker.failed(spec)

    def _retry(self, trial: str, cause: str) -> None:
        self._losses[trial] += 1
        if self._losses[trial] >= MOST_LOSSES:
            self._fail(trial, f"its process died {MOST_LOSSES} times in a row. Ray said: {cause}")
            return
        self.display.say(f"{self.planned.specs[trial].label} lost its worker, and will be retried.")
        del self._sent[trial]
        self._seconds.pop(trial, None)
        heapq.heappush(self._queue, (False, -self._costs[trial], trial))

    def _close(self, trial: str) -> None:
        del self._sent[trial]
        self._seconds.pop(trial, None)
        self._left -= self._costs.pop(trial)

    def _show(self) -> None:
        self._shown_at = time.monotonic()
        running = {trial: epoch for trial, epoch in self._sent.items() if epoch is not None}
        self.store.write("running", {"sweep": self.plan.name, "epochs": running})
        known = len(self.planned.specs)
        done = known - len(self._costs) - len(self.failed)
        text = f"{done:,} of {known + self.plan.waiting:,} trials done"
        text += f", {len(self.failed):,} failed" if self.failed else ""
        if self._capacity is None or not self._capacity.slots:
            self.display.show(
                f"{text}; {'waiting for a node' if self._capacity else 'starting Ray'}"
            )
            return
        if not running and self._shown_at - self._heard_at > _PATIENCE_SECONDS:
            self.display.show(f"{text}; waiting for the cluster to start a trial")
            return
        shares = {
            trial: epoch / self.planned.specs[trial].epochs for trial, epoch in running.items()
        }
        under_way = sum(self._costs[trial] * share for trial, share in shares.items())
        pace = (self._spent + sum(self._seconds.values())) / (self._estimated + under_way)
        left = self._left + self._waiting_cost - under_way
        longest = max(
            (self._costs[trial] * (1 - share) for trial, share in shares.items()), default=0
        )
        seconds = pace * max(left / self._capacity.slots, longest)
        share = 1 - left / (left + self._estimated + under_way)
        self.display.show(f"{text}; about {duration(seconds)} left", share)
