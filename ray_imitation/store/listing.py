"""What a results folder holds."""

from dataclasses import dataclass
from pathlib import Path

from ray_imitation.store.files import size_of
from ray_imitation.store.folder import Store
from ray_imitation.store.status import status_of
from ray_imitation.store.stored_plans import CURRENT, plan_names, read_plan


@dataclass(frozen=True)
class ListedSweep:
    name: str
    current: bool
    trials: int
    done: int
    origin: str
    sources: Path | None  # the sweep file that trains it again


@dataclass(frozen=True)
class Listing:
    sweeps: list[ListedSweep]
    records: int
    unused: int
    checkpoints: int
    bytes: int
    damaged: dict[str, str]


def listing_of(store: Store) -> Listing:
    sweeps, used, damaged = [], set(), {}
    for group, name in plan_names(store):
        if (stored := read_plan(store, group, name)) is None:
            damaged[name] = "the plan cannot be read"
            continue
        status, origin, current = status_of(stored.plan, store), stored.origin, group == CURRENT
        copy = store.root / "sources" / origin.sources / "sweep.yaml"
        where = (origin.describe(store), copy if copy.exists() else None)
        sweeps.append(ListedSweep(name, current, status.trials, status.done, *where))
        used |= stored.plan.record_ids() if current else set()
    whole = set(filter(store.get, store.trial_folders()))
    counts = (len(whole), len(whole - used), len(store.checkpoint_files()), size_of(store.root))
    return Listing(sweeps, *counts, damaged | store.damaged)
