"""What every section of a sweep file is made of: axes, numbers, and errors that name the key."""

import re
from typing import Annotated, Any, ClassVar, TypeVar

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

Item = TypeVar("Item")


def as_list(value: Any) -> Any:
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


Axis = Annotated[
    list[Item],
    BeforeValidator(as_list),
    Field(min_length=1),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]
# A mapping, or a list of mappings: settings that go together.
Variants = Annotated[list[Item], BeforeValidator(as_list), Field(min_length=1)]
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
                raise UnknownKeyError(key, suggestion(key, cls.model_fields))
        return {key: value for key, value in written.items() if value is not None}


class UnknownKeyError(ValueError):
    pass


Checked = TypeVar("Checked", bound=Section)


def validated(section: type[Checked], written: object, where: str = "") -> Checked:
    try:
        return section.model_validate(written)
    except ValidationError as failure:
        raise InputError(
            "\n  ".join(_explain(each, where) for each in failure.errors()[:5])
        ) from None


def _explain(error: Any, where: str) -> str:
    key = ".".join(part for part in (where, *error["loc"]) if part and isinstance(part, str))
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKeyError):
        return f"{key}.{cause.args[0]}: unknown key. {cause.args[1]}".lstrip(".")
    if cause is not None:
        return f"{key}: {cause}"
    if error["type"] == "too_short" and not error["input"]:
        return f"{key}: the list is empty"
    if error["type"] == "missing":
        return f"{key}: this key is needed"
    if error["type"].startswith("union_tag"):
        kinds = ("file", "results", "synthetic", "shipped")
        return f"{key}.use: missing or unknown. {suggestion(error['ctx'].get('tag', ''), kinds)}"
    wanted = error["msg"].replace("Input should", "must").partition(", unable")[0]
    return f"{key}: {wanted}, not {repr(error['input'])[:80]}"
