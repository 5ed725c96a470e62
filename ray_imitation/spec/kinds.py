"""The kinds of trial. Planning, workers and MLflow know a kind only by its entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ray_imitation.spec.trials import ExpertSpec, ImitationSpec, Role, Scalar, TrialSpec

Spec = TypeVar("Spec")


@dataclass(frozen=True)
class Workload:
    """What a trial costs, in passes of one agent over the training objects."""

    trained: float  # in all
    evaluated: float
    at_once: dict[Role, int]  # whose activations one batch keeps


@dataclass(frozen=True)
class TrialKind(Generic[Spec]):
    trainer: str  # by name, since only a worker can afford to import torch
    workload: Callable[[Spec], Workload]
    parameters: Callable[[Spec], dict[str, Scalar]]  # of its MLflow run, beyond the common ones


def _expert_workload(spec: ExpertSpec) -> Workload:
    world = spec.world
    held_out = 2 * min(world.combinations, spec.held_out_limit)
    evaluated = _evaluations(spec) + held_out / world.train_size
    return Workload(2 * spec.epochs, 2 * evaluated, {"sender": 1, "receiver": 1})


def _imitation_workload(spec: ImitationSpec) -> Workload:
    k = len(spec.languages)
    evaluated = _evaluations(spec) * (k if spec.role == "receiver" else 1)
    return Workload(k * spec.epochs, evaluated, {spec.role: k})


def _evaluations(spec: TrialSpec) -> float:
    return spec.epochs / spec.evaluate_every + 2


KINDS: dict[str, TrialKind[Any]] = {
    "expert": TrialKind[ExpertSpec](
        "ray_imitation.game.experts:ExpertTrainer",
        _expert_workload,
        lambda spec: {"role": "expert", "entropy_coeff": spec.entropy_coeff},
    ),
    "imitation": TrialKind[ImitationSpec](
        "ray_imitation.game.imitators:ImitatorTrainer",
        _imitation_workload,
        lambda spec: {"role": spec.role, "k": len(spec.languages), "generation": spec.generation},
    ),
}


def workload_of(spec: TrialSpec) -> Workload:
    return KINDS[spec.stage].workload(spec)
