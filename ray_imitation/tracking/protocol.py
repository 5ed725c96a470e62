"""What the driver and MLflow's process send each other. Runs in both."""

from dataclasses import dataclass
from pathlib import Path

from ray_imitation.spec.trials import TrialSpec
from ray_imitation.store.plan import Plan

NOTHING_LOST = "Results are safe in the store. Once MLflow works, the next run fills the gaps."


@dataclass(frozen=True)
class Destination:
    out: Path
    uri: str | None  # None for the database in `out`
    experiment: str | None  # None for the sweep's name


@dataclass(frozen=True)
class TrialProgress:
    spec: TrialSpec
    points: list[dict[str, float]]


@dataclass(frozen=True)
class TrialEnded:
    spec: TrialSpec
    failed: bool


@dataclass(frozen=True)
class SweepEnded:
    report: Path


Update = Plan | TrialProgress | TrialEnded | SweepEnded


@dataclass(frozen=True)
class Reply:
    """Any reply is a sign of life."""

    warning: str = ""
    is_last: bool = False
