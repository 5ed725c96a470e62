"""How far a sweep has got."""

from dataclasses import dataclass
from typing import Any

from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan


@dataclass(frozen=True)
class Status:
    name: str
    trials: int
    done: int
    waiting: int
    running: dict[str, int]  # the epoch, by trial
    failures: list[dict[str, str]]
    damaged: dict[str, str]
    problems: list[str]

    @property
    def complete(self) -> bool:
        return self.done == self.trials and not self.problems and not self.damaged

    def counts(self) -> dict[str, int]:
        states = {"done": self.done, "running": len(self.running), "failed": len(self.failures)}
        return {"trials": self.trials} | states | {"missing": self.trials - sum(states.values())}

    def details(self) -> dict[str, Any]:
        lists = {"failures": self.failures, "damaged": self.damaged, "problems": self.problems}
        return {"waiting": self.waiting, "epochs": self.running} | lists


def status_of(plan: Plan, store: Store) -> Status:
    planned = plan.trial_ids()
    for expert in plan.experts:
        store.get(expert.trial)  # an imported one is no trial, but may be damaged
    undone = {trial for trial in planned if not store.get(trial)}
    failures = [
        {"trial": trial} | failure
        for trial in store.names("failures")
        if trial in undone and (failure := store.read(f"failures/{trial}"))
    ]
    live = (store.read("running") or {}).get("epochs", {}) if store.is_busy() else {}
    active = undone - {failure["trial"] for failure in failures}
    return Status(
        plan.name,
        len(planned) + plan.waiting,
        len(planned) - len(undone),
        plan.waiting,
        {trial: epoch for trial, epoch in live.items() if trial in active},
        failures,
        dict(store.damaged),
        plan.problems,
    )
