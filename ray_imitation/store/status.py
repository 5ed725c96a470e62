"""How far a sweep has got. `status`, `report` and `load_results` all count by this."""

from dataclasses import dataclass

from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, teacher_record
from ray_imitation.store.records import Record
from ray_imitation.store.stored_plans import EARLIER, stored_plans

STALE = "an expert is gone, or now has another language. Run the sweep again"


@dataclass(frozen=True)
class Status:
    name: str
    trials: int
    done: int
    waiting: int
    running: dict[str, int]  # the epoch, by trial
    failures: list[dict[str, str]]
    damaged: dict[str, str]
    stale: list[str]  # stored, but no part of the plan's results
    problems: list[str]

    @property
    def complete(self) -> bool:
        return self.done == self.trials and not (self.problems or self.damaged or self.stale)

    def counts(self) -> dict[str, int]:
        states = {"done": self.done, "running": len(self.running), "failed": len(self.failures)}
        return {"trials": self.trials} | states | {"missing": self.trials - sum(states.values())}

    def details(self) -> dict[str, object]:
        lists = {"failures": self.failures, "damaged": self.damaged, "problems": self.problems}
        return {"waiting": self.waiting, "epochs": self.running, "stale": self.stale} | lists

    def warnings(self) -> list[str]:
        """What the results lack, for whoever reads them."""
        lines = [f"Trial {trial} is damaged: {why}." for trial, why in self.damaged.items()]
        if self.stale:
            lines.append(f"{len(self.stale):,} stored trials are left out: {STALE}.")
        if missing := self.trials - self.done:
            lines.append(
                f"{missing:,} of the {self.trials:,} trials of '{self.name}' are not done, and "
                "are missing from its results."
            )
        return lines


def done_records(plan: Plan, store: Store) -> dict[str, Record]:
    """The plan's trials that are stored whole, and whose teachers still speak as it expects."""
    stale = _stale(plan, store)
    records = (store.get(trial) for trial in plan.trial_ids() if trial not in stale)
    return {record.id: record for record in records if record}


def _stale(plan: Plan, store: Store) -> set[str]:
    """An expert trained on another processor has the same id, but another language."""
    intact = [
        all(teacher_record(store, member.trial, member.language) for member in members)
        for members in plan.mixtures
    ]
    stale = {
        one.trial for one in plan.experts if not teacher_record(store, one.trial, one.language)
    }
    for row in plan.trials:
        if not intact[row.mixture]:
            stale.add(row.trial)
        if row.probe and (probe := store.get(row.probe)):
            (language,) = probe.trial_spec.teachers
            if row.trial in stale or not teacher_record(store, row.trial, language):
                stale.add(row.probe)
    return set(filter(store.get, stale))


def status_of(plan: Plan, store: Store) -> Status:
    planned, done = plan.trial_ids(), done_records(plan, store)
    undone = set(planned) - done.keys()
    failures = [
        {"trial": trial} | failure
        for trial in store.names("failures")
        if trial in undone and (failure := store.read(f"failures/{trial}"))
    ]
    live = (store.read("running") or {}).get("epochs", {}) if store.is_busy() else {}
    active, used = undone - {failure["trial"] for failure in failures}, plan.record_ids()
    return Status(
        plan.name,
        len(planned) + plan.waiting,
        len(done),
        plan.waiting,
        {trial: epoch for trial, epoch in live.items() if trial in active},
        failures,
        {trial: cause for trial, cause in store.damaged.items() if trial in used},
        sorted(_stale(plan, store)),
        plan.problems,
    )


def left_behind(plan: Plan, store: Store) -> dict[str, int]:
    """How many finished trials each earlier plan of this name has that this one lacks."""
    used = plan.record_ids()
    counts = {
        each.name: len(done_records(each.plan, store).keys() - used)
        for each in stored_plans(store, plan.name)
        if each.group == EARLIER
    }
    return {name: count for name, count in counts.items() if count}
