"""What planning gives: trials, as the studies and populations of a sweep list them."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from ray_imitation.spec.trials import ExpertSpec, Scalar, TrialSpec
from ray_imitation.store.plan import Member, PlannedSearch


@dataclass(frozen=True)
class Mixture:
    rule: str = ""
    members: tuple[Member, ...] = ()  # in ascending rank


@dataclass(frozen=True)
class Listing:
    """Several may have one spec, and so be one trial."""

    spec: TrialSpec
    study: str
    expert_set: str
    columns: dict[str, Scalar]
    options: dict[str, JsonValue] = field(default_factory=dict)  # of the objective, defaults too
    mixture: Mixture = Mixture()  # an imitator's
    kept_for_result: bool = False  # by a search


@dataclass
class Planned:
    experts: list[ExpertSpec]
    specs: dict[str, TrialSpec] = field(default_factory=dict)  # every trial that is known, by id
    rows: list[Listing] = field(default_factory=list)
    waiting: list[Listing] = field(default_factory=list)  # stand-ins for those not yet known
    awaited: list[set[str]] = field(default_factory=list)  # each set, once done, unlocks trials
    searches: list[PlannedSearch] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def add(self, rows: list[Listing], absent: set[str]) -> None:
        """Rows that need the `absent` trials only stand in for those to come."""
        (self.waiting if absent else self.rows).extend(rows)
        if absent and rows and absent not in self.awaited:
            self.awaited.append(absent)

    def waiting_specs(self) -> dict[str, TrialSpec]:
        return {row.spec.id: row.spec for row in self.waiting}
