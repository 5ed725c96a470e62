"""In every process: what passes between the driver, Tune's process and the workers."""

import math
import traceback
from dataclasses import dataclass
from typing import Protocol, Self

from ray_imitation.game.trial_io import TrialInputs

# What a full disk, a missing library, a card in a bad state or a node that shuts down raises.
MACHINE_ERRORS = (OSError, MemoryError, ImportError, RuntimeError, SystemError, SystemExit)


@dataclass(frozen=True)
class Job(TrialInputs):
    backend: str = "auto"
    checkpoint: bytes | None = None
    checkpoint_seconds: float = 60


Jobs = tuple[Job, ...]  # the unit of work: one worker trains these together


@dataclass(frozen=True)
class Started:
    trial: str


@dataclass(frozen=True)
class Progress:
    trial: str
    epoch: int
    seconds: float  # spent on the trial so far, in all attempts
    points: list[dict[str, float]]  # of the curves, since the last message
    checkpoint: bytes | None = None
    notice: str | None = None
    epochs_trained: int = 0  # since the last message


@dataclass(frozen=True)
class Finished:
    trial: str
    files: dict[str, bytes]
    notice: str | None = None
    epochs_trained: int = 0


@dataclass(frozen=True)
class Failed:
    """The trial raised an error."""

    trial: str
    cause: str
    details: str = ""
    may_pass_elsewhere: bool = False  # since the fault may be the worker's

    @classmethod
    def of(cls, job: Job, error: BaseException, may_pass_elsewhere: bool = False) -> Self:
        cause = job.code.blame(error)
        if isinstance(error, ImportError):
            cause += ". Install the same dependencies on every node."
        details = "".join(traceback.format_exception(error))
        return cls(job.spec.id, cause, details, may_pass_elsewhere)


@dataclass(frozen=True)
class Lost:
    """The trial's process or node died."""

    trial: str
    cause: str


@dataclass(frozen=True)
class Capacity:
    slots: int  # workers at once
    cpus_per_trial: float
    gpus_per_trial: float
    detail: str
    together: int = 1  # the most trials that one worker trains at once
    memory: float = math.inf  # bytes of its card that they may take

    @property
    def asked(self) -> str:
        return f"{self.cpus_per_trial:g} CPU and {self.gpus_per_trial:g} GPU"

    @property
    def description(self) -> str:
        if not self.slots:
            return f"Waiting for a node with {self.asked}. Now there are: {self.detail}."
        if (together := self.together) > 1:
            most = self.slots * together
            return f"Running up to {most} at once: {together} on each worker, with {self.asked}."
        return f"Running up to {self.slots} at once, each with {self.asked}."


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class Refusal:
    """The cluster cannot run this sweep."""

    message: str
    bad_input: bool = True


Report = Progress | Finished | Failed
Event = Report | Started | Lost | Capacity | Notice | Refusal


class Workers(Protocol):
    """Where the scheduler's jobs go: Ray, or this process."""

    def send(self, jobs: Jobs) -> None: ...

    def receive(self, seconds: float) -> Event | None:
        """The next event, if there is one within about this long."""
