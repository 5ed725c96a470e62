"""Everything that decides a trial's result, and the id that follows from it.

Stored results are found by these ids; tests/spec/test_identity.py pins some.
"""

import hashlib
import json
import math
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
)

Role = Literal["sender", "receiver"]
Replaced = Literal["oldest", "random", "worst", "all", "nobody"]
TeacherRule = Literal["all", "best", "random", "predecessor"]
Students = Literal["newcomers", "all"]
Pairing = Literal["own", "all", "ring"]
Scalar = bool | int | float | str | None

# Raise one by hand when a change to the code alters that stage's results.
EXPERT_REVISION = 1
IMITATION_REVISION = 1
PROBE_REVISION = 1
POPULATION_REVISION = 1


def digest_of(value: object) -> str:
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


def added_later(old: object) -> Any:
    """Marks a setting that released trials lack. At its `old` value it is no part of the id."""
    return Field(default=old, exclude_if=lambda value: value == old)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Component(Frozen):
    """A built-in or a plug-in, with those of its options that differ from their defaults."""

    use: str
    options: dict[str, JsonValue] = {}
    source: str | None = None  # digest of a plug-in's code


class WorldSpec(Frozen):
    attributes: int
    values: int
    train_size: int
    seed: int
    # A world from a file holds no value out, and lists its training objects: "0 1;0 2;1 1".
    sizes: tuple[int, ...] | None = added_later(None)  # each attribute's number of values
    objects: str | None = added_later(None)

    @property
    def seen_values(self) -> list[range]:
        """For each attribute, the values that are not held out."""
        if self.sizes:
            return [range(size) for size in self.sizes]
        return [range(1, self.values)] * self.attributes

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self.seen_values))


class AgentSpec(Frozen):
    architecture: Component
    vocab_size: int
    message_length: int
    hidden_size: int
    embedding_size: int
    layer_norm: bool
    end_symbol: bool = added_later(False)


class TrainingSpec(Frozen):
    learning_rate: float
    batch_size: int
    shuffle: bool
    precision: Literal["full", "reduced"] = added_later("full")


class _Stored(Frozen):
    world: WorldSpec

    @cached_property
    def id(self) -> str:
        return digest_of(self.model_dump(mode="json"))[:16]


class _Trial(_Stored):
    training: TrainingSpec
    epochs: int
    evaluate_every: int
    seed: int

    @property
    def agents(self) -> dict[Role, AgentSpec]:
        raise NotImplementedError

    @property
    def first_agent(self) -> AgentSpec:
        """A trial's agents differ only in their role and its LayerNorm."""
        return next(iter(self.agents.values()))

    @property
    def teachers(self) -> tuple[str, ...]:
        """The digests of the languages that the trial must be given."""
        return ()

    @property
    def weights_from(self) -> str | None:
        """The trial whose weights this one must be given."""
        return None

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.first_agent.architecture,)


class PlayingSpec(_Trial):
    """A trial in which Senders and Receivers play the naming game."""

    sender: AgentSpec
    receiver: AgentSpec
    entropy_coeff: float
    held_out_limit: int
    length_cost: float = added_later(0.0)

    @property
    def agents(self) -> dict[Role, AgentSpec]:
        return {"sender": self.sender, "receiver": self.receiver}


class ExpertSpec(PlayingSpec):
    stage: Literal["expert"] = "expert"
    revision: int = EXPERT_REVISION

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
    shares: tuple[float, ...] | None = added_later(None)  # of the loss, by language; None if equal

    @property
    def label(self) -> str:
        objective = self.objective.use.rpartition(":")[2]
        return f"{self.role}-{objective}-k{len(self.languages)}-seed{self.seed}"

    @property
    def agents(self) -> dict[Role, AgentSpec]:
        return {self.role: self.agent}

    @property
    def teachers(self) -> tuple[str, ...]:
        return self.languages

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.agent.architecture, self.objective)


class ProbeSpec(_Trial):
    """A new Receiver learns an imitator's language."""

    stage: Literal["probe"] = "probe"
    revision: int = PROBE_REVISION
    receiver: AgentSpec
    sender: AgentSpec  # the imitator's, which names the held-out objects
    imitator: str
    language: str
    held_out_limit: int

    @property
    def label(self) -> str:
        return f"probe-seed{self.seed}"

    @property
    def agents(self) -> dict[Role, AgentSpec]:
        return {"receiver": self.receiver}

    @property
    def teachers(self) -> tuple[str, ...]:
        return (self.language,)

    @property
    def weights_from(self) -> str | None:
        return self.imitator


class ReplaceSpec(Frozen):
    who: Replaced
    roles: Literal["both", "sender", "receiver"]

    @property
    def new_roles(self) -> tuple[Role, ...]:
        if self.who == "nobody":
            return ()
        return ("sender", "receiver") if self.roles == "both" else (self.roles,)


class ImitateSpec(Frozen):
    teachers: TeacherRule
    students: Students
    objective: Component
    epochs: int
    share: float


class Schedule(Frozen):
    """What a population does: it plays, and then repeats a round."""

    size: int
    first_play: int
    rounds: int
    replace: ReplaceSpec
    imitate: ImitateSpec | None
    warm_up: int
    play: int
    pairing: Pairing

    @property
    def imitation_epochs(self) -> int:
        return self.imitate.epochs if self.imitate else 0

    @property
    def round_epochs(self) -> int:
        return self.imitation_epochs + self.warm_up + self.play

    @property
    def epochs(self) -> int:
        return self.first_play + self.rounds * self.round_epochs

    @property
    def columns(self) -> dict[str, Scalar]:
        """As tables and MLflow name the settings. One that has no effect is None."""
        imitate = self.imitate.model_dump() if self.imitate else {}
        new_roles = self.replace.new_roles
        return {
            "replace_who": self.replace.who,
            "replace_roles": self.replace.roles if new_roles else None,
            **{
                f"imitate_{key}": imitate.get(key)
                for key in ImitateSpec.model_fields
                if key != "objective"
            },
            "objective": self.imitate.objective.use if self.imitate else "none",
            **self.model_dump(include={"size", "first_play", "rounds", "play", "pairing"}),
            "warm_up": self.warm_up if "receiver" in new_roles else None,
        }


class PopulationSpec(PlayingSpec):
    stage: Literal["population"] = "population"
    revision: int = POPULATION_REVISION
    schedule: Schedule

    @property
    def label(self) -> str:
        return f"population-size{self.schedule.size}-seed{self.seed}"

    @property
    def components(self) -> tuple[Component, ...]:
        imitate = self.schedule.imitate
        return (self.sender.architecture, *([imitate.objective] if imitate else []))


class ImportSpec(_Stored):
    """A language that was copied into the store, and not trained."""

    stage: Literal["import"] = "import"
    language: str
    measured: str | None = added_later(None)  # the trial that it was taken from
    seed: int | None = None
    end_symbol: bool = added_later(False)

    @model_serializer(mode="wrap")
    def _seed_goes_with_its_trial(self, dump: SerializerFunctionWrapHandler) -> object:
        return {key: value for key, value in dump(self).items() if key != "seed" or self.measured}


TrialSpec = ExpertSpec | ImitationSpec | ProbeSpec | PopulationSpec
StoredSpec = Annotated[TrialSpec | ImportSpec, Field(discriminator="stage")]
