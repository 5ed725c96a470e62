"""In the driver: which trials go to a worker next. Those that others await, then the longest."""

import heapq

from ray_imitation.execution.protocol import Capacity
from ray_imitation.spec.trials import TrialSpec


class Backlog:
    def __init__(self) -> None:
        self.specs: dict[str, TrialSpec] = {}  # all that are neither finished nor failed
        self.sent: set[str] = set()
        self._queue: list[tuple[bool, float, str]] = []
        self._costs: dict[str, float] = {}

    def add(self, spec: TrialSpec, cost: float, is_awaited: bool) -> None:
        self.specs[spec.id], self._costs[spec.id] = spec, cost
        heapq.heappush(self._queue, (not is_awaited, -cost, spec.id))

    def take(self, capacity: Capacity) -> list[str]:
        """The trials of one unit of work, or none if enough are out."""
        # Pending units let Tune reuse a worker, and tell an autoscaler to grow.
        if not self._queue or len(self.sent) >= capacity.slots + max(2, capacity.slots // 2):
            return []
        self.sent.add(trial := heapq.heappop(self._queue)[2])
        return [trial]

    def put_back(self, trial: str) -> None:
        self.sent.remove(trial)
        heapq.heappush(self._queue, (False, -self._costs[trial], trial))

    def close(self, trial: str) -> None:
        self.sent.remove(trial)
        del self.specs[trial]
