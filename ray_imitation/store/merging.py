"""Bringing in another results folder's store, which is only read."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ray_imitation.errors import InputError
from ray_imitation.store.files import create_folder, replace_file
from ray_imitation.store.folder import Store
from ray_imitation.store.records import Files, Record
from ray_imitation.store.stored_plans import (
    CURRENT,
    StoredPlan,
    plan_names,
    read_plan,
    stored_plans,
)

_MOST_NAMED = 10


@dataclass
class Merged:
    added: int = 0
    present: int = 0  # in both stores, with the same results
    checkpoints: int = 0
    plans: list[str] = field(default_factory=list)  # by their names here
    damaged: dict[str, str] = field(default_factory=dict)  # in the other store, and so left out


def merge(store: Store, other: Store) -> Merged:
    """Plans come last, so a merge that is cut short is finished by running it again."""
    if not (other.root / "format.json").exists():
        raise InputError(f"{other.out} holds no results. Give the folder that contains `store`.")
    if store.root.resolve() == other.root.resolve():
        raise InputError(f"{other.out} is the folder to merge into. Name that one with --out.")
    _refuse_conflicts(store, other)
    merged = Merged(damaged=other.damaged)
    with store.writing():
        _refuse_conflicts(store, other)  # again, in case a sweep has just ended
        for theirs in filter(None, map(other.get, other.trial_folders())):
            if ours := store.get(theirs.id):
                _add_optional_files(ours, theirs, store)
                merged.present += 1
            else:
                label = theirs.folder.name.rpartition("-")[0]
                store.commit(theirs.id, label, _files_in(theirs.folder))
                merged.added += 1
        for trial in other.checkpoint_files():
            if (state := other.checkpoint(trial)) and not (
                store.get(trial) or store.checkpoint(trial)
            ):
                store.save_checkpoint(trial, state)
                merged.checkpoints += 1
        for name in (f"measures/{each}" for each in other.names("measures")):
            if store.read(name) is None and (measure := other.read(name)):
                store.write(name, measure)
        for folder in (other.root / "sources").glob("*/"):
            if not (copy := store.root / "sources" / folder.name).exists():
                create_folder(copy, _files_in(folder), store.scratch)
        for group, name in plan_names(other):
            if (plan := read_plan(other, group, name)) is None:
                merged.damaged[name] = "the plan cannot be read"
            elif added := _placed(
                replace(plan, origin=plan.origin.merged_into(store, other)), store
            ):
                added.write(store)
                merged.plans.append(added.name)
    return merged


def _refuse_conflicts(store: Store, other: Store) -> None:
    pairs = ((store.get(trial), other.get(trial)) for trial in other.trial_folders())
    names = [a.folder.name for a, b in pairs if a and b and not _same_results(a, b)]
    if names:
        more = [f"and {len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
        head = f"nothing was merged. {len(names):,} trials are in both folders, with other results:"
        advice = (
            "Another processor or back end trains another language under the same id. Keep the "
            "folders apart, or imitate the other's experts with `experts.sources: {use: results}`."
        )
        raise InputError("\n  ".join([head, *names[:_MOST_NAMED], *more]) + f"\n{advice}")


def _same_results(ours: Record, theirs: Record) -> bool:
    """When and where a trial ran does not count."""
    if ours.checksum == theirs.checksum:
        return True
    return all(
        np.array_equal(one[name], another[name], equal_nan=True)
        for one, another in ((ours.outputs(), theirs.outputs()), (ours.curves(), theirs.curves()))
        for name in one.keys() & another.keys()
    )


def _add_optional_files(ours: Record, theirs: Record, store: Store) -> None:
    """Weights, say, that were deleted from one copy of a record."""
    for path in theirs.folder.iterdir() if ours.checksum == theirs.checksum else ():
        if path.is_file() and not (ours.folder / path.name).exists():
            replace_file(ours.folder / path.name, path.read_bytes(), store.scratch)


def _placed(theirs: StoredPlan, store: Store) -> StoredPlan | None:
    """Under the name that it can have here; None if it is here already."""
    for ours in stored_plans(store, theirs.plan.name):
        same = (ours.plan.settings, ours.origin.plugins) == (
            theirs.plan.settings,
            theirs.origin.plugins,
        )
        if same and ours.group in (CURRENT, theirs.group):
            if theirs.plan.record_ids() <= ours.plan.record_ids():
                return None
            if ours.plan.record_ids() <= theirs.plan.record_ids():  # the same sweep, further on
                return replace(ours, plan=theirs.plan)
    is_taken = (theirs.group, theirs.name) in plan_names(store)
    return theirs.aside(theirs.group) if is_taken else theirs


def _files_in(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
