"""The entries of `experts.sources`: experts that the sweep does not train."""

from typing import Literal

from ray_imitation.spec.sections import Axis, Positive, Section, Seeds, Share


class Reading(Section):
    """How a language file is read."""

    message_column: str = "message"
    attribute_columns: list[str] | None = None


class FileSource(Reading):
    use: Literal["file"]
    path: Axis[str]


class ResultsSource(Section):
    use: Literal["results"]
    path: str
    sweep: str


class SyntheticSource(Section):
    use: Literal["synthetic"]
    noise: Axis[Share] = [0.0]
    unevenness: Axis[Share] = [0.0]
    length: Axis[Positive] | None = None
    seeds: Seeds = [0]


class ShippedSource(Section):
    use: Literal["shipped"]


Source = FileSource | ResultsSource | SyntheticSource | ShippedSource
