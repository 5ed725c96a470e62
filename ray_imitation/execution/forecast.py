"""Estimates the time left, from the trials' modelled costs and the workers' measured speed.

A *cost* is the seconds that a trial would take on a typical core. A *speed* is the cost that one
worker gets through in a second.
"""

from ray_imitation.execution.protocol import Capacity

_FIRST_GPU_SPEED = 30.0  # that of an H200, assumed until this sweep's GPUs have been timed


class Forecast:
    def __init__(self) -> None:
        self.unplanned = 0.0  # the cost of the trials that wait for their teachers
        self._left: dict[str, float] = {}  # the remaining cost of each planned trial
        self._done = 0.0
        # Both are by whether the worker has a GPU, and begin as if one second had been timed.
        self._timed_cost = {False: 1.0, True: _FIRST_GPU_SPEED}
        self._timed_seconds = {False: 1.0, True: 1.0}

    def set_left(self, trial: str, cost: float) -> None:
        self._left[trial] = cost

    def add_work(self, cost: float, seconds: float | None, on_gpu: bool) -> None:
        self._done += cost
        if seconds is not None:
            self._timed_cost[on_gpu] += cost
            self._timed_seconds[on_gpu] += seconds

    def close(self, trial: str) -> None:
        del self._left[trial]

    def speed(self, on_gpu: bool) -> float:
        return self._timed_cost[on_gpu] / self._timed_seconds[on_gpu]

    def left(self, capacity: Capacity) -> tuple[float, float]:
        """Return the seconds that remain, and the share of the work that is done."""
        left = self.unplanned + sum(self._left.values())
        kinds = [on_gpu for on_gpu in (False, True) if capacity.workers(on_gpu)]
        all_workers = sum(capacity.workers(on_gpu) * self.speed(on_gpu) for on_gpu in kinds)
        longest = max(self._left.values(), default=0) / max(map(self.speed, kinds))
        return max(left / all_workers, longest), self._done / ((self._done + left) or 1)
