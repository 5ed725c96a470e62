"""A rough cost of a trial, for ordering trials and estimating the time left."""

from collections.abc import Iterable

from ray_imitation.spec.kinds import workload_of
from ray_imitation.spec.limits import batch_bytes
from ray_imitation.spec.trials import TrialSpec

START_SECONDS = 20  # Ray, the workers and the report
_REFERENCE_SLOWDOWN = 3.0
_EVALUATION_SHARE = 0.3
_BATCH_SECONDS = 1.2e-3
_PAIR_SECONDS = 1e-7
# Both from a prototype's CUDA graphs on an H200; see docs/performance.md.
_GPU_STEP_SECONDS = 1.7e-4  # for one agent, symbol and batch
_GPU_MOST_SPEEDUP = 55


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


def gpu_seconds(spec: TrialSpec) -> float:
    """Alone on a card, where a small batch takes as long as a large one."""
    work = workload_of(spec)
    passes = work.trained / sum(work.at_once.values()) * len(work.at_once)
    passes += _EVALUATION_SHARE * work.evaluated
    batches = -(-spec.world.train_size // spec.training.batch_size)
    launching = passes * batches * spec.first_agent.message_length * _GPU_STEP_SECONDS
    on_the_core = spec.world.train_size**2 / 2 * _PAIR_SECONDS
    return max(launching, trial_seconds(spec) / _GPU_MOST_SPEEDUP) + on_the_core


def card_bytes(spec: TrialSpec) -> int:
    """A batch's activations, for the graphs and for the plain pass that checks them; and data."""
    one_hots = 4 * spec.world.train_size * spec.world.attributes * spec.world.values
    return 4 * batch_bytes(spec) + 3 * one_hots + 2**28


def wall_seconds(costs: Iterable[float], slots: int) -> float:
    costs = list(costs)
    return max(sum(costs) / max(slots, 1), *costs, 0) if costs else 0.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
