"""The keys of a sweep file, with their ranges and defaults. docs/sweeps.md explains them."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from ray_imitation.errors import InputError
from ray_imitation.spec import limits
from ray_imitation.spec.questions import ContrastSection, PlotSection
from ray_imitation.spec.sections import (
    Axis,
    Epochs,
    Number,
    Positive,
    Section,
    Seed,
    Seeds,
    Whole,
    Width,
    as_list,
    explain,
)
from ray_imitation.spec.sources import Source
from ray_imitation.spec.trials import Role


def _folder_name(name: str) -> str:
    if (
        not re.fullmatch(r"[^./\\][^/\\]*", name)
        or not name.replace("\N{ZERO WIDTH JOINER}", "").isprintable()
        or len(name.encode()) > 100
    ):
        raise ValueError(
            "names a folder: up to 100 bytes, no slash or invisible character, no dot at the start"
        )
    return name


class WorldSection(Section):
    attributes: Axis[Annotated[Positive, Field(le=limits.ATTRIBUTES)]] = [6]
    values: Axis[Annotated[Whole, Field(ge=3, le=limits.VALUES)]] = [10]
    train_size: Axis[Annotated[Whole, Field(ge=2, le=limits.TRAIN_SIZE)]] = [5315]
    seed: Axis[Seed] = [0]
    held_out_limit: Axis[Annotated[Positive, Field(le=limits.HELD_OUT)]] = [1_000_000]


class _Network(Section):
    model_config = ConfigDict(extra="allow")  # a plug-in's options
    use: Any = "gru"
    hidden_size: Axis[Width] = [128]
    embedding_size: Axis[Width] = [128]
    sender_layer_norm: Axis[bool] = [True]
    receiver_layer_norm: Axis[bool] = [True]


class AgentsSection(_Network):
    vocab_size: Axis[Annotated[Whole, Field(ge=2, le=limits.VOCAB_SIZE)]] = [10]
    message_length: Axis[Annotated[Positive, Field(le=limits.MESSAGE_LENGTH)]] = [10]
    end_symbol: Axis[bool] = [False]


class ImitatorsSection(_Network):
    inherited = ("vocab_size", "message_length", "end_symbol")


class TrainingSection(Section):
    learning_rate: Axis[Annotated[Number, Field(gt=0)]] = [0.005]
    batch_size: Axis[Positive] = [1024]
    shuffle: Axis[bool] = [False]


def _sources(written: Any) -> Any:
    return [{"use": each} if isinstance(each, str) else each for each in as_list(written)]


class ExpertsSection(Section):
    count: Annotated[Whole, Field(ge=0, le=limits.EXPERTS)] | None = None
    first_seed: Axis[Seed] = [0]
    epochs: Axis[Epochs] = [1000]
    entropy_coeff: Axis[Annotated[Number, Field(ge=0)]] = [0.01]
    evaluate_every: Positive = 20
    sources: Annotated[
        list[Annotated[Source, Field(discriminator="use")]], BeforeValidator(_sources)
    ] = []

    @property
    def trained(self) -> int:
        return self.count if self.count is not None else 0 if self.sources else 30


class StudySection(Section):
    role: Axis[Role] = ["sender"]
    mixtures: Any = "even"
    k: Axis[Annotated[Positive, Field(le=limits.K)]] = [2]
    rank_by: str = "topsim"
    objective: Any = ["supervised", "reinforce"]
    seeds: Seeds = [0]
    epochs: Axis[Epochs] = [250]
    evaluate_every: Positive | None = None
    topsim_sample: Annotated[Whole, Field(ge=0)] = 500
    agents: ImitatorsSection = ImitatorsSection()
    training: TrainingSection = TrainingSection()
    experts_from: str | None = None
    generations: Annotated[Positive, Field(le=limits.GENERATIONS)] = 1


class AnalysisSection(Section):
    ties: Literal["split", "lowest"] = "split"
    thresholds: Axis[Annotated[Number, Field(gt=0, le=1)]] = [0.99, 0.9]
    sol_cutoff: Positive | None = None


class SweepFile(Section):
    name: Annotated[str, AfterValidator(_folder_name)]
    extends: None = None  # already applied; here so that a misspelling is matched to it
    world: WorldSection = WorldSection()
    agents: AgentsSection = AgentsSection()
    training: TrainingSection = TrainingSection()
    experts: ExpertsSection = ExpertsSection()
    measures: dict[str, Any] = {}
    studies: dict[str, StudySection] = {}
    analysis: AnalysisSection = AnalysisSection()
    contrasts: dict[str, ContrastSection] = {}
    plots: dict[Annotated[str, AfterValidator(_folder_name)], PlotSection] = {}


def validate(settings: dict[str, Any]) -> SweepFile:
    try:
        return SweepFile.model_validate(settings)
    except ValidationError as failure:
        raise InputError("\n  ".join(map(explain, failure.errors()[:5]))) from None
