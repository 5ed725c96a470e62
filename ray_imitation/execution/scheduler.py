"""In the driver: hands missing trials to the workers, longest first, and commits what returns."""

import heapq
import time
from collections import Counter

from ray_imitation.display import Display
from ray_imitation.errors import InputError, SweepError
from ray_imitation.execution.options import Options
from ray_imitation.execution.progress import Forecast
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
from ray_imitation.planning.planner import Planner
from ray_imitation.store.plans import save_plan
from ray_imitation.tracking.client import Tracker

MOST_LOSSES = 4  # in a row, with no checkpoint between them
_STATUS_SECONDS = 1.0
_PATIENCE_SECONDS = 60


class Scheduler:
    def __init__(
        self, planner: Planner, command: str, options: Options, tracker: Tracker, display: Display
    ) -> None:
        self.planner, self.store = planner, planner.store
        self.command, self.options = command, options
        self.tracker, self.display = tracker, display
        self.trained: set[str] = set()
        self.epochs_trained = 0
        self.failed: dict[str, str] = {}
        self._queue: list[tuple[bool, float, str]] = []
        self._sent: dict[str, int | None] = {}  # the epoch, once it is under way
        self._forecast = Forecast()
        self._losses: Counter[str] = Counter()
        self._capacity: Capacity | None = None
        self._shown_at = self._heard_at = time.monotonic()
        self._replan()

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

    def _replan(self) -> None:
        self.planned = planned = self.planner.resolve()
        self.plan = self.planner.plan(planned, self.command)
        self.planner.teachers.save_measures()
        save_plan(self.plan, self.store)
        self.tracker.replan(self.plan)
        for notice in self.plan.notices:
            self.display.warn(notice)
        backend, awaited = self.options.backend, set().union(*planned.awaited)
        waiting = [trial_seconds(spec, backend) for spec in planned.waiting_specs().values()]
        self._forecast.unplanned, costs = sum(waiting), self._forecast.costs
        for trial, spec in planned.specs.items():
            if trial in costs or trial in self.failed or self.store.get(trial):
                continue
            if cause := self.store.damaged.get(trial):
                aside = self.store.set_aside(trial)
                self.display.warn(f"{spec.label} is damaged ({cause}). It is set aside as {aside}.")
            self.store.discard(f"failures/{trial}")
            costs[trial] = trial_seconds(spec, backend)
            heapq.heappush(self._queue, (trial not in awaited, -costs[trial], trial))

    def _job(self, trial: str) -> Job:
        self._sent[trial] = None
        inputs = self.planner.inputs_of(self.planned.specs[trial])
        return Job(
            **vars(inputs),
            backend=self.options.backend,
            checkpoint=self.store.checkpoint(trial),
            checkpoint_seconds=self.options.checkpoint_seconds,
        )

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
                self._sent[trial] = event.epoch
                self._forecast.advance(event, self.planned.specs[trial].epochs)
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
        del self._sent[trial]
        self._forecast.close(trial, record.provenance.seconds)
        self.tracker.finished(spec)
        for awaited in self.planned.awaited:
            awaited.discard(trial)
        if not all(self.planned.awaited):
            self._replan()

    def _fail(self, trial: str, cause: str, details: str = "") -> None:
        spec = self.planned.specs[trial]
        self.store.write(
            f"failures/{trial}", {"label": spec.label, "cause": cause, "details": details}
        )
        if cause not in self.failed.values():
            self.display.warn(f"{spec.label} ({trial}) failed: {cause}")
        self.failed[trial] = cause
        del self._sent[trial]
        self._forecast.close(trial)
        self.tracker.failed(spec)

    def _retry(self, trial: str, cause: str) -> None:
        self._losses[trial] += 1
        if self._losses[trial] >= MOST_LOSSES:
            self._fail(trial, f"its process died {MOST_LOSSES} times in a row. Ray said: {cause}")
            return
        self.display.say(f"{self.planned.specs[trial].label} lost its worker, and will be retried.")
        del self._sent[trial]
        self._forecast.pause(trial)
        heapq.heappush(self._queue, (False, -self._forecast.costs[trial], trial))

    def _show(self) -> None:
        self._shown_at = time.monotonic()
        running = {trial: epoch for trial, epoch in self._sent.items() if epoch is not None}
        self.store.write("running", {"sweep": self.plan.name, "epochs": running})
        known = len(self.planned.specs)
        done = known - len(self._forecast.costs) - len(self.failed)
        text = f"{done:,} of {known + self.plan.waiting:,} trials done"
        text += f", {len(self.failed):,} failed" if self.failed else ""
        share = None
        if self._capacity is None or not self._capacity.slots:
            state = "waiting for a node" if self._capacity else "starting Ray"
        elif not running and self._shown_at - self._heard_at > _PATIENCE_SECONDS:
            state = "waiting for the cluster to start a trial"
        else:
            seconds, share = self._forecast.left(self._capacity.slots)
            state = f"about {duration(seconds)} left"
        self.display.show(f"{text}; {state}", share)
