"""In every process: what passes between the driver, Tune's process and the workers."""

import traceback
from dataclasses import dataclass
from typing import Protocol

from ray_imitation.game.trial_io import TrialInputs


@dataclass(frozen=True)
class Job(TrialInputs):
    backend: str = "auto"
    checkpoint: bytes | None = None
    checkpoint_seconds: float = 60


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
    """The trial raised an error, and would do so again."""

    trial: str
    cause: str
    details: str = ""

    @classmethod
    def of(cls, job: Job, error: BaseException) -> "Failed":
        cause = job.code.blame(error)
        if isinstance(error, ImportError):
            cause += ". Install the same dependencies on every node."
        return cls(job.spec.id, cause, "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Lost:
    """The trial's process or node died."""

    trial: str
    cause: str


@dataclass(frozen=True)
class Capacity:
    slots: int
    cpus_per_trial: float
    gpus_per_trial: float
    detail: str

    @property
    def asked(self) -> str:
        return f"{self.cpus_per_trial:g} CPU and {self.gpus_per_trial:g} GPU"


@dataclass(frozen=True)
class Refusal:
    """The cluster cannot run this sweep."""

    message: str
    bad_input: bool = True


Report = Progress | Finished | Failed
Event = Report | Lost | Capacity | Refusal


class Workers(Protocol):
    """Where the scheduler's jobs go: Ray, or this process."""

    def send(self, job: Job) -> None: ...

    def receive(self, seconds: float) -> Event | None:
        """The next event, if there is one within about this long."""
