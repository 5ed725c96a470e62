"""Everything that decides a trial's result, and the id that follows from it.

Stored results are found by these ids. A field added later must be left out of the JSON at the
value that gives the old behaviour; tests/test_identity.py pins some ids.
"""

import hashlib
import json
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Role = Literal["sender", "receiver"]

# Raise one by hand when a change to the code alters that stage's results.
EXPERT_REVISION = 1
IMITATION_REVISION = 1


def digest_of(value: Any) -> str:
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Component(Frozen):
    """A built-in or a plug-in, with those of its options that differ from their defaults."""

    use: str
    options: dict[str, Any] = {}
    source: str | None = None  # digest of a plug-in's code


class WorldSpec(Frozen):
    attributes: int
    values: int
    train_size: int
    seed: int


class AgentSpec(Frozen):
    architecture: Component
    vocab_size: int
    message_length: int
    hidden_size: int
    embedding_size: int
    layer_norm: bool


class TrainingSpec(Frozen):
    learning_rate: float
    batch_size: int
    shuffle: bool


class _Trial(Frozen):
    world: WorldSpec
    training: TrainingSpec
    epochs: int
    evaluate_every: int
    seed: int

    @cached_property
    def id(self) -> str:
        return digest_of(self.model_dump(mode="json"))[:16]


class ExpertSpec(_Trial):
    stage: Literal["expert"] = "expert"
    revision: int = EXPERT_REVISION
    sender: AgentSpec
    receiver: AgentSpec
    entropy_coeff: float
    held_out_limit: int

    @property
    def label(self) -> str:
        return f"expert-seed{self.seed}"


class ImitationSpec(_Trial):
    stage: Literal["imitation"] = "imitation"
    revision: int = IMITATION_REVISION
    role: Role
    agent: AgentSpec
    objective: Component
    languages: tuple[str, ...]  # digests, sorted, so that the experts' ranking does not matter
    topsim_sample: int  # 0 for a Receiver
    generation: int

    @property
    def label(self) -> str:
        objective = self.objective.use.rpartition(":")[2]
        return f"{self.role}-{objective}-k{len(self.languages)}-seed{self.seed}"


TrialSpec = ExpertSpec | ImitationSpec
