"""What must be equal before trials are averaged or compared. `str` gives a key's label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ray_imitation.analysis.wording import counted
from ray_imitation.spec.trials import Scalar

_SHORT_NAMES = {"supervised": "SV", "reinforce": "RF", "expected_reward": "ER"}
# Reinforcement comes first, by rising λ, and supervision last, as its limit.
_ORDER = {"reinforce": 0, "expected_reward": 1, "supervised": 3}


@dataclass(frozen=True)
class Condition:
    """An objective with all its options."""

    objective: str
    entropy_coeff: float | None = None
    objective_options: str = ""

    def __lt__(self, other: "Condition") -> bool:
        return self._place() < other._place()

    def __str__(self) -> str:
        label = _SHORT_NAMES.get(self.objective, self.objective)
        if self.entropy_coeff is not None:
            label += f" λ={self.entropy_coeff:.12g}"
        return f"{label} ({self.objective_options})" if self.objective_options else label

    def columns(self) -> dict[str, Scalar]:
        return {"condition": str(self), **vars(self)}

    def _place(self) -> tuple[int, str, str, float]:
        family = _ORDER.get(self.objective, 2)
        return family, self.objective, self.objective_options, self.entropy_coeff or 0


SUPERVISED = Condition("supervised")


class AxisValue(NamedTuple):
    column: str
    value: Scalar
    implied: bool  # by the set of experts and the variant, whose names then say it


@dataclass(frozen=True)
class Setting:
    """All else about a trial but its role, mixture and seed. What does not apply is None."""

    expert_set: str = ""
    variant: str | None = None
    generation: int | None = None
    rank_by: str | None = None  # means nothing for one expert
    epochs: int | None = None
    evaluate_every: int | None = None  # matters only for one expert, to T and SOL
    axes: tuple[AxisValue, ...] = ()

    @property
    def departures(self) -> list[str]:
        """From the plainest study of its set of experts."""
        parts = (
            self.variant,
            *(f"{a.column}={a.value}" for a in self.axes if not a.implied and a.value is not None),
            self.generation not in (None, 1) and f"generation {self.generation}",
            self.rank_by not in (None, "topsim") and f"ranked by {self.rank_by}",
        )
        return [part for part in parts if part]

    def __str__(self) -> str:
        length = self.epochs and counted(self.epochs, "epoch")
        every = self.evaluate_every not in (None, 1) and f"evaluated every {self.evaluate_every}"
        return ", ".join(p for p in (self.expert_set, *self.departures, length, every) if p)

    def columns(self) -> dict[str, Scalar]:
        own = {name: v for name, v in vars(self).items() if name != "axes" and v is not None}
        return {"population": self.expert_set, **own, **{a.column: a.value for a in self.axes}}


def grouped(
    frame: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each group's key, by column, and its rows, in the frame's order."""
    for key, rows in frame.groupby(list(columns), sort=False, dropna=False):
        yield dict(zip(columns, key, strict=True)), rows
