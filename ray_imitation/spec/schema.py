"""The keys of a sweep file, with their ranges and defaults. docs/sweeps.md explains them."""

import re
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec import limits
from ray_imitation.spec.trials import Role

Item = TypeVar("Item")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def _counted(value: Any) -> Any:
    if isinstance(value, list):
        return value
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,9}\s*", value):
        value = int(value)  # as any other number may be quoted
    if type(value) is not int or not 1 <= value <= limits.TRIALS:
        raise ValueError(f"must be a count from 1 to {limits.TRIALS:,}, or a list; not {value!r}")
    return list(range(value))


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


Axis = Annotated[
    list[Item],
    BeforeValidator(_as_list),
    Field(min_length=1),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
# Adding zero turns -0.0, which would hash differently, into 0.0.
Number = Annotated[
    float,
    Field(allow_inf_nan=False),
    BeforeValidator(_not_boolean),
    AfterValidator(lambda number: number + 0.0),
]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
Seeds = Annotated[Axis[Seed], BeforeValidator(_counted)]
Share = Annotated[Number, Field(ge=0, le=1)]
Positive = Annotated[Whole, Field(ge=1)]
Epochs = Annotated[Positive, Field(le=limits.EPOCHS)]
Width = Annotated[Positive, Field(le=limits.LAYER_SIZE)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)
    inherited: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            raise ValueError(f"must be a mapping with keys among: {', '.join(cls.model_fields)}")
        takes_options = cls.model_config.get("extra") == "allow" and ":" in str(written.get("use"))
        for key in written:
            if key in cls.inherited:
                raise ValueError(f"'{key}' is the experts' to set, in the top-level `agents`")
            if key not in cls.model_fields and not takes_options:
                raise _UnknownKeyError(key, suggestion(key, cls.model_fields))
        return {key: value for key, value in written.items() if value is not None}


class _UnknownKeyError(ValueError):
    pass


class World(Section):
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


class Agents(_Network):
    vocab_size: Axis[Annotated[Whole, Field(ge=2, le=limits.VOCAB_SIZE)]] = [10]
    message_length: Axis[Annotated[Positive, Field(le=limits.MESSAGE_LENGTH)]] = [10]


class Imitators(_Network):
    inherited = ("vocab_size", "message_length")


class Training(Section):
    learning_rate: Axis[Annotated[Number, Field(gt=0)]] = [0.005]
    batch_size: Axis[Positive] = [1024]
    shuffle: Axis[bool] = [False]


class FileSource(Section):
    use: Literal["file"]
    path: Axis[str]
    message_column: str = "message"
    attribute_columns: list[str] | None = None


class ResultsSource(Section):
    use: Literal["results"]
    path: str
    sweep: str


class SyntheticSource(Section):
    use: Literal["synthetic"]
    noise: Axis[Share] = [0.0]
    unevenness: Axis[Share] = [0.0]
    seeds: Seeds = [0]


class ShippedSource(Section):
    use: Literal["shipped"]


Source = FileSource | ResultsSource | SyntheticSource | ShippedSource


def _sources(written: Any) -> Any:
    return [{"use": each} if isinstance(each, str) else each for each in _as_list(written)]


class Experts(Section):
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


class Study(Section):
    role: Axis[Role] = ["sender"]
    mixtures: Any = "even"
    k: Axis[Annotated[Positive, Field(le=limits.K)]] = [2]
    rank_by: str = "topsim"
    objective: Any = ["supervised", "reinforce"]
    seeds: Seeds = [0]
    epochs: Axis[Epochs] = [250]
    evaluate_every: Positive | None = None
    topsim_sample: Annotated[Whole, Field(ge=0)] = 500
    agents: Imitators = Imitators()
    training: Training = Training()
    experts_from: str | None = None
    generations: Annotated[Positive, Field(le=limits.GENERATIONS)] = 1


class Analysis(Section):
    ties: Literal["split", "lowest"] = "split"
    thresholds: Axis[Annotated[Number, Field(gt=0, le=1)]] = [0.99, 0.9]
    sol_cutoff: Positive | None = None


class SweepFile(Section):
    name: Annotated[str, AfterValidator(_folder_name)]
    extends: None = None  # already applied; here so that a misspelling is matched to it
    world: World = World()
    agents: Agents = Agents()
    training: Training = Training()
    experts: Experts = Experts()
    measures: dict[str, Any] = {}
    studies: dict[str, Study] = {}
    analysis: Analysis = Analysis()


def validate(settings: dict[str, Any]) -> SweepFile:
    try:
        return SweepFile.model_validate(settings)
    except ValidationError as failure:
        raise InputError("\n  ".join(map(_explain, failure.errors()[:5]))) from None


def _explain(error: Any) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKeyError):
        return f"{key}.{cause.args[0]}: unknown key. {cause.args[1]}".lstrip(".")
    if cause is not None:
        return f"{key}: {cause}"
    if error["type"] == "too_short":
        return f"{key}: the list is empty"
    if error["type"] == "missing":
        return f"{key}: this key is needed"
    if error["type"].startswith("union_tag"):
        kinds = ("file", "results", "synthetic", "shipped")
        return f"{key}.use: missing or unknown. {suggestion(error['ctx'].get('tag', ''), kinds)}"
    wanted = error["msg"].replace("Input should", "must").partition(", unable")[0]
    return f"{key}: {wanted}, not {repr(error['input'])[:80]}"
