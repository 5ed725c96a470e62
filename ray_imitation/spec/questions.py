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

    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *self.of, *self.minus, *self.where]))


class PlotSection(Section):
    y: str
    x: str
    color: str | None = None
    panel: str | None = None
    where: Filter = {}

    @property
    def metric(self) -> str:
        return self.y

    def columns(self) -> list[str]:
        return [name for name in (self.y, self.x, self.color, self.panel, *self.where) if name]
