"""Keeping and finding the plans of a results folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec.reading import SweepSource, built_in_sweeps, own_name
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan
from ray_imitation.store.records import without_nan


def save_plan(plan: Plan, store: Store) -> None:
    store.write(f"sweeps/{plan.name}", without_nan(plan.model_dump()))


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
