"""A rough cost of a trial, for ordering trials and estimating the time left."""

from collections.abc import Iterable

from ray_imitation.spec.kinds import workload_of
from ray_imitation.spec.trials import TrialSpec

START_SECONDS = 20  # Ray, the workers and the report
_REFERENCE_SLOWDOWN = 3.0
_EVALUATION_SHARE = 0.3
_BATCH_SECONDS = 1.2e-3
_PAIR_SECONDS = 1e-7


def trial_seconds(spec: TrialSpec, backend: str = "auto") -> float:
    """On one middling core; docs/performance.md says how far real ones differ."""
    agent = spec.first_agent
    objects, size = spec.world.train_size, agent.hidden_size
    step = 1.3e-10 * size**2 + 8e-9 * size
    if backend == "reference" or agent.architecture.use != "gru":
        step *= _REFERENCE_SLOWDOWN
    work = workload_of(spec)
    rows = (work.trained + _EVALUATION_SHARE * work.evaluated) * objects
    batches = spec.epochs * -(-objects // spec.training.batch_size)
    return (
        rows * agent.message_length * step
        + batches * _BATCH_SECONDS
        + objects**2 / 2 * _PAIR_SECONDS
        + 0.2
    )


def wall_seconds(costs: Iterable[float], slots: int) -> float:
    costs = list(costs)
    return max(sum(costs) / max(slots, 1), *costs, 0) if costs else 0.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
