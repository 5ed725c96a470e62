"""In the driver: which trials go to a worker next. Those that others await, then the longest."""

import heapq
import math
from collections import defaultdict

from ray_imitation.execution.protocol import Capacity
from ray_imitation.planning.cost import card_bytes
from ray_imitation.planning.head_starts import family_of
from ray_imitation.spec.trials import TrialSpec


class Backlog:
    """A trial waits for the shorter ones of its family, since it goes on from where they end."""

    def __init__(self) -> None:
        self.specs: dict[str, TrialSpec] = {}  # all that are neither finished nor failed
        self.sent: dict[str, str] = {}  # with the first trial of its unit
        self._troubled: set[str] = set()
        self._queue: list[tuple[bool, float, str]] = []
        self._costs: dict[str, float] = {}
        self._families: dict[str, set[str]] = defaultdict(set)
        self._waiting_for: dict[str, list[tuple[bool, float, str]]] = defaultdict(list)

    def add(self, spec: TrialSpec, cost: float, is_awaited: bool) -> None:
        self.specs[spec.id], self._costs[spec.id] = spec, cost
        self._families[family_of(spec)].add(spec.id)
        heapq.heappush(self._queue, (not is_awaited, -cost, spec.id))

    def take(self, capacity: Capacity) -> list[str]:
        """The trials of one unit of work, or none if enough are out."""
        units, slots = len(set(self.sent.values())), capacity.slots
        unsent, size = len(self.specs) - len(self.sent), capacity.together
        # Pending units let Tune reuse a worker, and tell an autoscaler to grow.
        if units >= slots + (max(2, slots // 2) if unsent >= size else 1):
            return []
        if units < slots:
            size = min(size, math.ceil(unsent / (slots - units)))  # so that no card stays idle
        unit: list[str] = []
        room = capacity.memory
        while len(unit) < size and (trial := self._next()):
            room -= card_bytes(self.specs[trial])
            # After a mishap a trial goes alone, lest it be the cause and bring others down again.
            if unit and (room < 0 or self._troubled & {trial, unit[0]}):
                break
            unit.append(trial)
            self.sent[trial] = unit[0]
        return unit

    def put_back(self, trial: str) -> None:
        del self.sent[trial]
        self._troubled.add(trial)
        heapq.heappush(self._queue, (False, -self._costs[trial], trial))

    def close(self, trial: str) -> None:
        del self.sent[trial]
        self._families[family_of(self.specs.pop(trial))].remove(trial)
        for entry in self._waiting_for.pop(trial, []):
            heapq.heappush(self._queue, entry)

    def _next(self) -> str | None:
        """Brings a trial that can start to the head of the queue."""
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
