"""Saving a plan without losing another, and finding the one that a name or a file means."""

import os
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec import schema
from ray_imitation.spec.grid import Sweep
from ray_imitation.spec.reading import SweepSource, built_in_sweeps, locate, read_sweep
from ray_imitation.store.folder import Store
from ray_imitation.store.origin import keep_origin
from ray_imitation.store.plan import Plan
from ray_imitation.store.stored_plans import (
    CURRENT,
    EARLIER,
    StoredPlan,
    plan_names,
    read_plan,
    stored_plans,
)

_QUESTIONS = ("analysis", "contrasts", "plots")  # the sections that decide no trial


class NotStartedError(InputError):
    pass


def save_plan(plan: Plan, store: Store, sweep: Sweep) -> list[str]:
    """Returns notices of the plans that had to make way."""
    new = StoredPlan(CURRENT, plan.name, plan, keep_origin(sweep, store))
    notices, superseded = [], []
    for old in list(stored_plans(store, plan.name)):
        is_own = old.origin.is_from(sweep.path, store)
        if old.group == CURRENT and (old.name == new.name or (is_own and not old.origin.merged)):
            notices += _make_way(old, new, is_own, store)
            superseded += [old.document] * (old.name != new.name)
    new.write(store)
    for document in superseded:
        store.discard(document)
    return notices


def _make_way(old: StoredPlan, new: StoredPlan, is_own: bool, store: Store) -> list[str]:
    left = sum(bool(store.get(each)) for each in {*old.plan.trial_ids()} - new.plan.record_ids())
    if not left and (is_own or not old.origin.path(store)):
        if not old.origin.sources:
            old.aside(EARLIER).write(store)  # by which MLflow's runs of release 0.1 are known
        return []
    kept = old.aside(EARLIER if is_own and not old.origin.merged else CURRENT)
    kept.write(store)
    if (report := store.out / "reports" / old.name).is_dir() and old.name != kept.name:
        shutil.copytree(report, report.with_name(kept.name), dirs_exist_ok=True)
    notice = f"'{new.name}' was last run as `{old.origin.describe(store)}`. That plan and its "
    notice += f"report are kept as '{kept.name}'."
    if left:
        so_far = ", unless it draws them again once its experts are done" * bool(new.plan.waiting)
        notice += (
            f" {left:,} of its finished trials stay in the store, but leave this plan{so_far}."
        )
    return [notice]


def load_plan(
    source: SweepSource,
    store: Store,
    overrides: Sequence[str] = (),
    warn: Callable[[str], None] = warnings.warn,
) -> Plan:
    """A name's plan as stored, or a file's own plan with the file's present questions.

    The `--set`s of its last run apply, and then `overrides`. No plug-in is imported.
    """
    names = [name for _, name in plan_names(store)]
    before: Sequence[str] = ()
    if isinstance(source, str) and (source in names or source in built_in_sweeps()):
        stored = _by_name(source, store, warn)
        if not overrides:
            return stored.plan.model_copy(update={"name": stored.name})
        source = stored.plan.settings
    elif isinstance(source, Mapping) or Path(source).expanduser().is_file():
        stored = _by_file(source, store, warn)
        before = stored.origin.overrides
    else:
        raise InputError(
            f"'{os.fspath(source)}' is neither a file nor a sweep stored in {store.out}. "
            + suggestion(source, names)
        )
    document = read_sweep(source, [*before, *overrides])
    if overrides and (changed := _changed(read_sweep(source, before).settings, document.settings)):
        raise InputError(
            f"--set: only `sweep` can change {', '.join(changed)}. With no training, you can "
            f"change {', '.join(_QUESTIONS)}."
        )
    try:
        file = schema.validate(document.settings)
    except InputError as error:
        raise InputError(f"{document.origin}: {error}") from None
    settings = {key: value for key, value in stored.plan.settings.items() if key not in _QUESTIONS}
    settings |= {key: value for key, value in document.settings.items() if key in _QUESTIONS}
    questions = {key: getattr(file, key) for key in _QUESTIONS}
    return stored.plan.model_copy(update=questions | {"name": stored.name, "settings": settings})


def _by_name(name: str, store: Store, warn: Callable[[str], None]) -> StoredPlan:
    names = plan_names(store, name)
    if not names or names[0][1] != name:
        raise _not_started(name, store)
    if (stored := read_plan(store, *names[0])) is None:
        raise InputError(
            f"the plan of '{name}' in {store.out} is damaged; run the sweep to mend it"
        )
    if others := [each for group, each in names[1:] if group == CURRENT]:
        warn(
            f"'{name}' is `{stored.origin.describe(store)}`. For another sweep of that name, give "
            f"its file, or {' or '.join(others)}."
        )
    return stored


def _by_file(source: SweepSource, store: Store, warn: Callable[[str], None]) -> StoredPlan:
    """The plan that this file made; failing that, one made from the same settings and code."""
    path = None if isinstance(source, Mapping) else locate(source, Path.cwd()).resolve()
    plain = read_sweep(source)
    name, same = str(plain.settings["name"]).strip(), None
    # Other names are looked at last, for a run with `--set name=...`.
    for group, each in dict.fromkeys(plan_names(store, name) + plan_names(store)):
        if (stored := read_plan(store, group, each)) is None:
            continue
        is_own = bool(path and group == CURRENT and stored.origin.is_from(path, store))
        if not is_own and stored.origin.path(store):
            # Those `--set`s were given to another file.
            stored = replace(stored, origin=stored.origin.model_copy(update={"overrides": ()}))
        try:
            document = read_sweep(source, stored.origin.overrides)
        except InputError:
            if is_own:
                raise
            continue
        changed = _changed(stored.plan.settings, document.settings)
        changed += stored.origin.changed_plugins(document.folders)
        if is_own and "name" not in changed:
            if changed:
                warn(
                    f"{plain.origin} has changed since it was run ({', '.join(changed)}). These "
                    "are the results from before; `sweep` trains what is new."
                )
            return stored
        same = same or (None if changed else stored)
    if same is None and (CURRENT, name) in plan_names(store, name):
        other = _by_name(name, store, lambda _: None).origin.describe(store)
        raise NotStartedError(
            f"{plain.origin} has not been run in {store.out}. The '{name}' there is `{other}`, "
            "with other settings: for its results, give its name."
        )
    if same is None:
        raise _not_started(name, store)
    return same


def _changed(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    keys = (key for key in {**before, **now} if key not in _QUESTIONS)
    return [key for key in keys if before.get(key) != now.get(key)]


def _not_started(name: str, store: Store) -> NotStartedError:
    stored = store.names(CURRENT)
    others = f" It holds: {', '.join(stored)}." if stored else ""
    return NotStartedError(f"'{name}' has not been run in {store.out}.{others}")
