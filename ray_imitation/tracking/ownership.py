"""Runs in MLflow's process: which runs are this results folder's. No other is ever changed."""

import socket
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mlflow.entities import Run
from pydantic import BaseModel, ValidationError

from ray_imitation.spec.trials import digest_of
from ray_imitation.store.files import replace_file
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan
from ray_imitation.store.stored_plans import stored_plans

FOLDER = "ray_imitation.folder"
SWEEP = "ray_imitation.sweep"
_IDENTITY = "mlflow-folder.json"


class _Identity(BaseModel):
    id: str
    inode: int  # which a move keeps, and a copy does not
    place: str  # which a restored backup keeps, and a file system with no lasting inodes


@dataclass
class Owner:
    store: Store
    sweep: str
    holds_database: bool

    @cached_property
    def tags(self) -> dict[str, str]:
        # A database in the folder goes with each copy of it, and so needs no id.
        folder = "here" if self.holds_database else folder_id(self.store)
        return {FOLDER: folder, SWEEP: self.sweep}

    def owns(self, run: Run) -> bool:
        return self.tags.items() <= run.data.tags.items()

    def may_adopt(self, run: Run) -> bool:
        """Whether release 0.1, which named no folder in its runs, made it for this one."""
        tags = run.data.tags
        if (
            FOLDER in tags
            or not {"trial", "study"} <= tags.keys()
            or "stage" not in run.data.params
        ):
            return False
        return self.holds_database or tags.get("fingerprint") in self._released_fingerprints

    @cached_property
    def _released_fingerprints(self) -> set[str]:
        plans = stored_plans(self.store, self.sweep)
        return {each for one in plans for each in _released_fingerprints(one.plan, self.store)}


def folder_id(store: Store) -> str:
    """A folder that is moved keeps its id, and a copy gets a new one."""
    path, inode = store.out / _IDENTITY, store.root.stat().st_ino
    place = digest_of([socket.gethostname(), str(store.out.resolve())])[:16]
    now = _Identity(id=uuid.uuid4().hex[:12], inode=inode, place=place)
    with suppress(FileNotFoundError, ValidationError):
        before = _Identity.model_validate_json(path.read_bytes())
        if before.inode == inode or before.place == place:
            now.id = before.id
    replace_file(path, now.model_dump_json().encode(), store.scratch)
    return now.id


def _released_fingerprints(plan: Plan, store: Store) -> Iterator[str]:
    """A record's checksum covers when it was trained, so no other folder's runs have these."""
    for expert in plan.experts:
        if record := store.get(expert.trial):
            yield digest_of([record.checksum, expert.columns])[:16]
    analysis = plan.analysis.model_dump(include={"ties", "thresholds", "sol_cutoff"})
    keys = {"name", "trial", "language", "topsim", "rank_value"}
    for row in plan.trials:
        if record := store.get(row.trial):
            members = [member.model_dump(include=keys) for member in plan.mixtures[row.mixture]]
            yield digest_of([record.checksum, members, analysis])[:16]
