"""A sweep's own questions: the entries under `contrasts` and `plots`."""

from typing import Literal

from ray_imitation.spec.sections import Axis, Section
from ray_imitation.spec.trials import Scalar

Filter = dict[str, Axis[Scalar]]  # the values to keep, by column


class ContrastSection(Section):
    metric: str
    of: Filter
    minus: Filter = {}
    where: Filter = {}
    expect: Literal["positive", "negative"] | None = None


class PlotSection(Section):
    y: str
    x: str
    color: str | None = None
    panel: str | None = None
    where: Filter = {}
