"""The entries of `experts.sources`: experts that the sweep does not train."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from ray_imitation.spec.sections import Axis, Positive, Section, Seeds, Share

Separator = Annotated[str, StringConstraints(strip_whitespace=False, min_length=1)]


class Reading(Section):
    """How a language file is read: the options of `score`."""

    message_column: str = "message"
    attribute_columns: list[str] | None = None
    symbols: Literal["auto", "spaces", "characters"] = "auto"
    symbol_separator: Separator | None = None
    attribute_separator: Separator | None = None
    where: dict[str, str] = {}
    by: str | None = None
    encoding: str | None = None
    eos: str | None = None
    pad: str | None = None


class FileSource(Reading):
    use: Literal["file"]
    path: Axis[str]


class ResultsSource(Section):
    use: Literal["results"]
    path: str
    sweep: str
    population: str | None = None  # take its final Senders, and not the sweep's experts


class SyntheticSource(Section):
    use: Literal["synthetic"]
    noise: Axis[Share] = [0.0]
    unevenness: Axis[Share] = [0.0]
    length: Axis[Positive] | None = None
    seeds: Seeds = [0]


class ShippedSource(Section):
    use: Literal["shipped"]
    count: Positive = 30


Source = FileSource | ResultsSource | SyntheticSource | ShippedSource
