"""In the driver: the time left, from the trials' modelled costs and the pace so far."""

from ray_imitation.execution.protocol import Progress


class Forecast:
    def __init__(self) -> None:
        self.costs: dict[str, float] = {}  # modelled seconds of each trial that is still to do
        self.unplanned = 0.0  # and of all those that wait for their teachers
        self._head_starts: dict[str, float] = {}  # the share that need not be trained
        self._under_way: dict[str, tuple[float, float]] = {}  # the share done, and its seconds
        self._modelled, self._spent = 1.0, 1.0  # seconds of the same finished work

    def add(self, trial: str, cost: float, share_done: float = 0) -> None:
        self.costs[trial], self._head_starts[trial] = cost, share_done

    def advance(self, report: Progress, epochs: int) -> None:
        self._under_way[report.trial] = (report.epoch / max(epochs, 1), report.seconds)

    def pause(self, trial: str) -> None:
        self._under_way.pop(trial, None)

    def close(self, trial: str, seconds: float | None = None) -> None:
        """A trial that failed has no seconds, and says nothing of the pace."""
        self.pause(trial)
        cost = self.costs.pop(trial)
        if seconds is not None:
            self._modelled += cost
            self._spent += seconds

    def left(self, slots: int) -> tuple[float, float]:
        """The seconds that remain, and the share of the work that is done."""
        parts = [(self.costs[trial], *state) for trial, state in self._under_way.items()]
        begun = sum(cost * share for cost, share, _ in parts)
        done = self._modelled + begun
        pace = (self._spent + sum(seconds for *_, seconds in parts)) / done
        waiting = self.costs.keys() - self._under_way.keys()
        left = sum(self.costs[trial] * (1 - self._head_starts[trial]) for trial in waiting)
        left += self.unplanned + sum(cost for cost, *_ in parts) - begun
        longest = max((cost * (1 - share) for cost, share, _ in parts), default=0)
        return pace * max(left / slots, longest), done / (done + left)
