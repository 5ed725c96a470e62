"""What no current plan uses, and deleting it."""

from dataclasses import dataclass
from pathlib import Path

from ray_imitation.errors import InputError
from ray_imitation.store.files import delete
from ray_imitation.store.folder import Store
from ray_imitation.store.status import status_of
from ray_imitation.store.stored_plans import CURRENT, EARLIER, StoredPlan, read_plan


@dataclass(frozen=True)
class Unused:
    trials: list[Path]
    others: list[Path]  # checkpoints, failures, earlier plans, sources, damaged records
    unsettled: list[str]  # plans that may yet draw any stored imitator, which spares them all

    @property
    def paths(self) -> list[Path]:
        return self.trials + self.others


def unused(store: Store) -> Unused:
    plans = [_whole(store, name) for name in store.names(CURRENT)]
    used = {trial for each in plans for trial in each.plan.record_ids()}
    sources = {each.origin.sources for each in plans}
    statuses = {each.name: status_of(each.plan, store) for each in plans}
    unsettled = [name for name, one in statuses.items() if one.waiting or one.problems or one.stale]
    folders = {id_: path for id_, path in store.trial_folders().items() if id_ not in used}
    checkpoints = {} if unsettled else store.checkpoint_files()
    others = [
        *(path for trial, path in checkpoints.items() if trial not in used),
        *(path for path in (store.root / "failures").glob("*.json") if path.stem not in used),
        *(store.root / EARLIER).glob("*.json"),
        *(path for path in (store.root / "sources").glob("*") if path.name not in sources),
        *(store.root / "damaged").glob("*"),
    ]
    trials = [path for id_, path in folders.items() if not (unsettled and _imitates(store, id_))]
    return Unused(trials, sorted(others), unsettled)


def prune(store: Store, found: Unused) -> None:
    for path in reversed(found.paths):  # plans before their trials, in case it is cut short
        delete(path, store.scratch)


def _whole(store: Store, name: str) -> StoredPlan:
    if (stored := read_plan(store, CURRENT, name)) is None:
        raise InputError(
            f"the plan of '{name}' in {store.out} is damaged, so what it uses is unknown. Run "
            "that sweep to mend it. Nothing was deleted."
        )
    return stored


def _imitates(store: Store, trial: str) -> bool:
    record = store.get(trial)
    return bool(record and getattr(record.spec, "teachers", ()))
