"""A sweep as it was last resolved. `status` and `report` read this, and so import no plug-in."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec.reading import SweepSource, built_in_sweeps, own_name
from ray_imitation.store.folder import Store
from ray_imitation.store.records import Record, without_nan


class PlannedExpert(BaseModel):
    name: str
    population: str
    source: str
    trial: str
    language: str | None = None  # its digest, once known
    columns: dict[str, Any] = {}  # axes, dials and plug-in measures
    undefined: dict[str, str] = {}


class Member(BaseModel, frozen=True):
    name: str
    trial: str
    language: str
    topsim: float | None
    rank_value: float | None


class PlannedTrial(BaseModel):
    trial: str
    study: str
    population: str
    mixture: int  # an index into the plan's mixtures
    columns: dict[str, Any]


class Plan(BaseModel):
    name: str
    command: str = ""
    settings: dict[str, Any] = {}
    analysis: dict[str, Any] = {}
    populations: list[dict[str, Any]] = []
    experts: list[PlannedExpert] = []
    mixtures: list[list[Member]] = []  # each in ascending rank
    trials: list[PlannedTrial] = []
    waiting: int = 0  # at most this many more trials, once their experts are known
    waiting_by_study: dict[str, int] = {}
    measures: list[str] = []
    axes: list[str] = []
    notices: list[str] = []
    problems: list[str] = []  # why some trials could not be planned

    def trial_ids(self) -> list[str]:
        """Each distinct trial that is known so far, experts first."""
        experts = [expert.trial for expert in self.experts if expert.source == "trained"]
        return list(dict.fromkeys(experts + [row.trial for row in self.trials]))

    def save(self, store: Store) -> None:
        store.write(f"sweeps/{self.name}", without_nan(self.model_dump()))


def speaker_record(store: Store, trial: str, language: str | None) -> Record | None:
    """An expert retrained on another processor has the same id, but not the plan's language."""
    record = store.get(trial)
    return record if record and language in (None, record.summary["language"]) else None


def sweep_name(source: SweepSource, store: Store) -> str:
    if isinstance(source, Mapping):
        return str(source.get("name") or "sweep")
    stored, built_in = store.names("sweeps"), built_in_sweeps()
    if isinstance(source, str) and (source in stored or source in built_in):
        return source
    if Path(source).expanduser().is_file():
        return own_name(Path(source).expanduser())
    raise InputError(
        f"'{os.fspath(source)}' is neither a file nor a sweep stored in {store.out}. "
        + suggestion(source, stored)
    )


def load_plan(source: SweepSource, store: Store) -> Plan:
    name = sweep_name(source, store)
    body, stored = store.read(f"sweeps/{name}"), store.names("sweeps")
    if body is not None:
        return Plan.model_validate(body)
    if name in stored:
        raise InputError(
            f"the plan of '{name}' in {store.out} is damaged; run the sweep to mend it"
        )
    others = f" It holds: {', '.join(stored)}." if stored else ""
    raise NotStartedError(f"'{name}' has not been run in {store.out}.{others}")


class NotStartedError(InputError):
    pass
