"""The plans in a results folder, as documents.

sweeps/NAME.json                  current: the last one run under that name
sweeps/NAME@3fa9c1.json           current: another file's, which has the same name
sweeps/earlier/NAME@3fa9c1.json   replaced by a later run of its own file
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ray_imitation.spec.trials import digest_of
from ray_imitation.store.folder import Store
from ray_imitation.store.origin import Origin
from ray_imitation.store.plan import Plan
from ray_imitation.store.records import without_nan

CURRENT = "sweeps"
EARLIER = "sweeps/earlier"


@dataclass(frozen=True)
class StoredPlan:
    group: str
    name: str  # what a user asks for it by
    plan: Plan
    origin: Origin

    @property
    def document(self) -> str:
        return f"{self.group}/{self.name}"

    def aside(self, group: str) -> "StoredPlan":
        """Under a name of its own, which leaves the plain one free."""
        suffix = digest_of([self.origin.model_dump(), sorted(self.plan.record_ids())])[:6]
        return replace(self, group=group, name=f"{self.plan.name}@{suffix}")

    def write(self, store: Store) -> None:
        body = self.plan.model_dump() | {"origin": self.origin.model_dump()}
        store.write(self.document, without_nan(body))


def plan_names(store: Store, name: str | None = None) -> list[tuple[str, str]]:
    """Groups and names, current ones first: all, or those that go by `name`."""
    pattern = ".*" if name is None else re.escape(name) + "(@[0-9a-f]{6})?"
    found = ((group, each) for group in (CURRENT, EARLIER) for each in store.names(group))
    return [(group, each) for group, each in found if re.fullmatch(pattern, each)]


def read_plan(store: Store, group: str, name: str) -> StoredPlan | None:
    """None if it is damaged."""
    if (body := store.read(f"{group}/{name}")) is None:
        return None
    plan, origin = Plan.model_validate(body), body.get("origin")
    found = Origin.model_validate(origin) if origin else Origin.from_command(plan.command)
    return StoredPlan(group, name, plan, found)


def stored_plans(store: Store, name: str | None = None) -> Iterator[StoredPlan]:
    return filter(None, (read_plan(store, *each) for each in plan_names(store, name)))
