"""Chooses the trials that go to a worker next: first those that others need, then the longest."""

import heapq
import math
from collections import defaultdict

from ray_imitation.execution.protocol import Capacity
from ray_imitation.planning.cost import card_bytes
from ray_imitation.planning.head_starts import family_of
from ray_imitation.spec.trials import TrialSpec

_Entry = tuple[bool, float, str]  # whether the trial can wait, minus its cost, and its id


class Backlog:
    """A trial waits for the shorter trials of its family, since it continues from their end."""

    def __init__(self) -> None:
        self.specs: dict[str, TrialSpec] = {}  # of the trials that are neither finished nor failed
        self.costs: dict[str, float] = {}
        self.sent: dict[str, tuple[bool, str]] = {}  # whether to a GPU, and the unit's first trial
        self._unsent_cost = 0.0
        self._retried: set[str] = set()
        self._queue: list[_Entry] = []
        self._families: dict[str, set[str]] = defaultdict(set)
        self._waiting_for: dict[str, list[_Entry]] = defaultdict(list)

    def add(self, spec: TrialSpec, cost: float, is_awaited: bool) -> None:
        self.specs[spec.id], self.costs[spec.id] = spec, cost
        self._families[family_of(spec)].add(spec.id)
        self._enqueue(spec.id, is_awaited)

    def take(self, capacity: Capacity, gpu_speedup: float = 1) -> list[str]:
        """Return the trials of one unit, or none if the workers have enough.

        `gpu_speedup` is how many times faster a worker is with a GPU than without one.
        """
        units = [on_gpu for on_gpu, _ in set(self.sent.values())]
        unsent, is_waiting = len(self.specs) - len(self.sent), not capacity.trials_at_once
        # A core is given only a trial that it can finish before the GPUs would finish all the rest.
        gpu_speed = capacity.gpu_workers * gpu_speedup
        most_cost = self._unsent_cost / gpu_speed if gpu_speed else math.inf
        # Idle workers are served first. Then some units wait in Tune's queue, which lets Tune
        # reuse a worker and tells an autoscaler to add nodes.
        for queued in (False, True):
            for on_gpu in (True, False):
                workers, size = capacity.workers(on_gpu), capacity.together if on_gpu else 1
                room = workers - units.count(on_gpu)
                if not queued:
                    size = min(size, math.ceil(unsent / max(room, 1)))  # so that no GPU stays idle
                elif workers or (is_waiting and on_gpu == bool(capacity.gpus_per_trial)):
                    room += max(2, workers // 2) if unsent >= size else 1
                if room <= 0 or not (first := self._next()):
                    continue
                # A queued trial may have to wait for another of its size.
                if on_gpu or self.costs[first] * (1 + queued) <= most_cost:
                    return self._fill_unit(size, capacity.memory, on_gpu)
        return []

    def put_back(self, trial: str) -> None:
        del self.sent[trial]
        self._retried.add(trial)
        self._enqueue(trial, is_awaited=True)

    def close(self, trial: str) -> None:
        del self.sent[trial]
        self._families[family_of(self.specs.pop(trial))].remove(trial)
        for entry in self._waiting_for.pop(trial, []):
            heapq.heappush(self._queue, entry)

    def _enqueue(self, trial: str, is_awaited: bool) -> None:
        self._unsent_cost += self.costs[trial]
        heapq.heappush(self._queue, (not is_awaited, -self.costs[trial], trial))

    def _fill_unit(self, size: int, memory: float, on_gpu: bool) -> list[str]:
        unit: list[str] = []
        while len(unit) < size and (trial := self._next()):
            memory -= card_bytes(self.specs[trial])
            # Retry a failed trial alone, in case it caused the failure.
            if unit and (memory < 0 or self._retried & {trial, unit[0]}):
                break
            unit.append(trial)
            self.sent[trial] = (on_gpu, unit[0])
            self._unsent_cost -= self.costs[trial]
        return unit

    def _next(self) -> str | None:
        """Bring a trial that can start to the head of the queue, and return it."""
        while self._queue:
            can_wait, rank, trial = entry = self._queue[0]
            if trial in self.sent or trial not in self.specs:
                heapq.heappop(self._queue)
                continue
            family = self._families[family_of(self.specs[trial])]
            shortest = min(family, key=lambda each: self.specs[each].epochs)
            if shortest == trial:
                return trial
            self._waiting_for[shortest].append(entry)
            heapq.heapreplace(self._queue, (can_wait, rank, shortest))
        return None
