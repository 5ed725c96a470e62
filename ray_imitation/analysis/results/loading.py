"""From the store to tables. Reads the stored plan, and so runs no plug-in."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ray_imitation.analysis.results import frames as results
from ray_imitation.analysis.results.outcomes import Outcomes, accuracy_curve, mixture_shape
from ray_imitation.game.world import training_objects
from ray_imitation.spec.reading import SweepSource
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, PlannedExpert, PlannedTrial, teacher_record
from ray_imitation.store.plans import load_plan
from ray_imitation.store.records import Record

SAMPLE_OBJECTS = 4
_PROVENANCE = ("processor", "device", "backend", "ray_imitation", "python", "torch", "numba")


def load_results(
    sweep: SweepSource = "quick", out: str | os.PathLike[str] = "runs"
) -> results.Results:
    """A sweep's finished trials, as DataFrames: `.experts`, `.trials`, `.weights`, `.curves`."""
    store = Store(os.fspath(out))
    return results_of(load_plan(sweep, store), store)


def results_of(plan: Plan, store: Store) -> results.Results:
    tables = _Tables(plan, store)
    for expert in plan.experts:
        tables.add_expert(expert)
    for trial in plan.trials:
        tables.add_trial(trial)
    times = [results.threshold_column(each) for each in plan.analysis.thresholds]
    extra = [name for expert in plan.experts for name in expert.columns]
    return results.Results(
        _frame(tables.experts, [*results.EXPERT_COLUMNS, *extra]),
        _frame(tables.trials, [*_with_times(times), *plan.axes]),
        _frame(tables.weights, results.WEIGHT_COLUMNS),
        tables.curve_frame(),
        _frame(tables.samples, results.SAMPLE_COLUMNS),
        _info(plan, store, tables),
    )


class _Tables:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.outcomes = Outcomes(store, plan.analysis)
        self.shapes = [mixture_shape(members) for members in plan.mixtures]
        self.experts: list[dict[str, Any]] = []
        self.trials: list[dict[str, Any]] = []
        self.weights: list[dict[str, Any]] = []
        self.samples: list[dict[str, Any]] = []
        self.curves: dict[tuple[str, str, str], tuple[NDArray[Any], NDArray[Any]]] = {}
        self.done: dict[str, Record] = {}
        self.missing: Counter[str] = Counter(plan.waiting_by_study)

    def add_expert(self, expert: PlannedExpert) -> None:
        record = teacher_record(self.store, expert.trial, expert.language)
        if record is None:
            self.missing["experts"] += 1
            return
        undefined = record.summary.undefined | expert.undefined
        self.experts.append(
            {"seed": record.spec.seed}
            | record.summary.values
            | {name: np.nan if value is None else value for name, value in expert.columns.items()}
            | expert.model_dump(include={"expert_set", "source", "trial"})
            | {"expert": expert.name}
            | {"undefined": "; ".join(f"{name}: {why}" for name, why in undefined.items())}
        )
        self._add_samples(expert.name, record, self.outcomes.messages_of(record))
        if expert.source == "trained":
            self.done[record.id] = record
            self._add_curves(record, record.curves())

    def add_trial(self, trial: PlannedTrial) -> None:
        record, members = self.store.get(trial.trial), self.plan.mixtures[trial.mixture]
        outcome = record and self.outcomes.of(record, members)
        if not record or not outcome:
            self.missing[trial.study] += 1
            return
        keys = {"trial": trial.trial, "study": trial.study}
        self.trials.append(
            keys
            | {"population": trial.expert_set, "mixture": "+".join(each.name for each in members)}
            | trial.columns
            | self.shapes[trial.mixture]
            | outcome.statistics
        )
        for rank, member in enumerate(members):
            self.weights.append(
                keys
                | {"expert": member.name, "rank": rank}
                | {"topsim": member.topsim, "rank_value": member.rank_value}
                | {"weight": outcome.weights[rank], "accuracy": outcome.accuracies[rank]}
            )
            accuracy = outcome.curves[accuracy_curve(record.trial_spec, member)]
            self.curves[record.id, "accuracy", member.name] = (outcome.curves["epoch"], accuracy)
        if record.id not in self.done:
            self.done[record.id] = record
            self._add_curves(record, outcome.curves)
            if outcome.messages is not None:
                self._add_samples(record.id, record, outcome.messages)

    def curve_frame(self) -> pd.DataFrame:
        keys = pd.DataFrame(list(self.curves), columns=results.CURVE_COLUMNS[:3], dtype=str)
        lengths = np.array([len(epochs) for epochs, _ in self.curves.values()], dtype=int)
        frame = keys.take(np.repeat(np.arange(len(keys)), lengths)).reset_index(drop=True)
        return frame.assign(
            epoch=np.concatenate([[], *(pair[0] for pair in self.curves.values())]).astype(int),
            value=np.concatenate([[], *(pair[1] for pair in self.curves.values())]),
        )

    def _add_curves(self, record: Record, curves: dict[str, NDArray[Any]]) -> None:
        for metric, values in curves.items():
            if metric != "epoch" and not metric.startswith(("accuracy_", "weight_")):
                measured = ~np.isnan(values)
                self.curves[record.id, metric, ""] = (curves["epoch"][measured], values[measured])

    def _add_samples(self, speaker: str, record: Record, messages: NDArray[np.int16]) -> None:
        objects = training_objects(record.spec.world)[:SAMPLE_OBJECTS]
        self.samples += [
            {"speaker": speaker, "object": spaced(meaning), "message": spaced(message)}
            for meaning, message in zip(objects, messages, strict=False)
        ]


def spaced(numbers: NDArray[np.int16]) -> str:
    return " ".join(map(str, numbers.tolist()))


def _with_times(times: list[str]) -> list[str]:
    """Only the thresholds asked for have a column, since an empty T means censored."""
    columns = list(results.TRIAL_COLUMNS)
    columns[columns.index("t99") : columns.index("sol")] = times
    return columns


def _frame(rows: list[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    rows = [{key: np.nan if cell is None else cell for key, cell in row.items()} for row in rows]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))


def _info(plan: Plan, store: Store, tables: _Tables) -> results.SweepInfo:
    planned, records = plan.trial_ids(), tables.done.values()
    failed = set(store.names("failures")).intersection(planned) - tables.done.keys()
    damaged = [f"Trial {trial} is damaged: {why}." for trial, why in store.damaged.items()]
    return results.SweepInfo(
        name=plan.name,
        populations=tuple(results.Population(**dict(each)) for each in plan.expert_sets),
        settings=plan.settings,
        command=plan.command,
        planned=len(planned) + plan.waiting,
        done=len(records),
        failed=len(failed),
        missing_by_study=dict(tables.missing),
        thresholds=tuple(plan.analysis.thresholds),
        sol_cutoff=plan.analysis.sol_cutoff,
        ties=plan.analysis.ties,
        topsim_samples=tuple(
            sorted({getattr(each.spec, "topsim_sample", 0) for each in records} - {0})
        ),
        measures=tuple(plan.measures),
        axes=tuple(plan.axes),
        core_seconds=sum(each.provenance.seconds * each.provenance.threads for each in records),
        provenance={
            key: sorted({getattr(each.provenance, key) for each in records})
            for key in _PROVENANCE
            if records
        },
        notices=(*plan.problems, *plan.notices, *damaged),
    )
