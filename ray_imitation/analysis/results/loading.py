"""From the store to tables. Reads the stored plan, and so runs no plug-in."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ray_imitation.analysis.results import frames as results
from ray_imitation.analysis.results.frames import option_columns
from ray_imitation.analysis.results.outcomes import Outcomes
from ray_imitation.analysis.results.selection import Floats
from ray_imitation.game.world import training_objects
from ray_imitation.spec.components import OBJECTIVE, options_of
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.reading import SweepSource
from ray_imitation.spec.trials import ImitationSpec, Scalar
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import Plan, PlannedExpert, PlannedTrial, teacher_record
from ray_imitation.store.plans import load_plan
from ray_imitation.store.records import Curves, Record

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
    info, statistics = _info(plan, store, tables), [s.name for s in tables.outcomes.statistics]
    extra = [name for expert in plan.experts for name in expert.columns]
    return results.Results(
        _frame(tables.experts, [*results.EXPERT_COLUMNS, *extra]),
        _frame(tables.trials, [*results.DESIGN_COLUMNS, *statistics, *info.axes, *info.options]),
        _frame(tables.weights, results.WEIGHT_COLUMNS),
        tables.curve_frame(),
        _frame(tables.samples, results.SAMPLE_COLUMNS),
        info,
    )


class _Tables:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.outcomes = Outcomes(store, plan.analysis)
        self.options: dict[str, None] = {}
        self.experts: list[Mapping[str, Scalar]] = []
        self.trials: list[Mapping[str, Scalar]] = []
        self.weights: list[Mapping[str, Scalar]] = []
        self.samples: list[Mapping[str, Scalar]] = []
        self.curves: dict[tuple[str, str, str], tuple[Floats, Floats]] = {}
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
            | expert.columns
            | {"expert": expert.name, "source": expert.source, "trial": expert.trial}
            | dict.fromkeys(("expert_set", "population"), expert.expert_set)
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
        imitator, keys = outcome.imitator, {"trial": trial.trial, "study": trial.study}
        for rank, member in enumerate(members):
            accuracy = imitator.accuracies[rank]
            self.weights.append(
                keys
                | {"expert": member.name, "rank": rank, "trial_row": len(self.trials)}
                | {"topsim": member.topsim, "rank_value": member.rank_value}
                | {"weight": outcome.weights[rank], "accuracy": accuracy[-1]}
            )
            self.curves[record.id, "accuracy", member.name] = (imitator.epochs, accuracy)
        self.trials.append(
            keys
            | dict.fromkeys(("expert_set", "population"), trial.expert_set)
            | {"mixture": "+".join(each.name for each in members)}
            | trial.columns
            | outcome.statistics
            | self._option_columns(trial, record)
        )
        if record.id not in self.done:
            self.done[record.id] = record
            self._add_curves(record, outcome.curves)
            if imitator.messages is not None:
                self._add_samples(record.id, record, imitator.messages)

    def _option_columns(self, trial: PlannedTrial, record: Record) -> dict[str, Scalar]:
        assert isinstance(record.spec, ImitationSpec)
        objective, options = record.spec.objective, trial.options
        if not options:  # as in released plans
            built_in = objective.use in OBJECTIVE.built_in
            options = (
                options_of(OBJECTIVE, objective, PluginCode()) if built_in else objective.options
            )
        taken = {
            *results.DESIGN_COLUMNS,
            *trial.columns,
            *(s.name for s in self.outcomes.statistics),
        }
        columns = option_columns(options, taken)
        self.options |= dict.fromkeys(columns)
        return columns

    def curve_frame(self) -> pd.DataFrame:
        keys = pd.DataFrame(list(self.curves), columns=["trial", "metric", "expert"], dtype=str)
        epochs, values = np.hstack([np.empty((2, 0)), *self.curves.values()])
        frame = keys.loc[keys.index.repeat([len(each[0]) for each in self.curves.values()])]
        return frame.reset_index(drop=True).assign(epoch=epochs.astype(int), value=values)

    def _add_curves(self, record: Record, curves: Curves) -> None:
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


def _frame(rows: Sequence[Mapping[str, Scalar]], columns: Sequence[str]) -> pd.DataFrame:
    rows = [{key: np.nan if cell is None else cell for key, cell in row.items()} for row in rows]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))


def _info(plan: Plan, store: Store, tables: _Tables) -> results.SweepInfo:
    planned, records = plan.trial_ids(), tables.done.values()
    failed = set(store.names("failures")).intersection(planned) - tables.done.keys()
    damaged = [f"Trial {trial} is damaged: {why}." for trial, why in store.damaged.items()]
    further = [n for each in plan.trials for n in each.columns if n not in results.DESIGN_COLUMNS]
    return results.SweepInfo(
        name=plan.name,
        expert_sets=tuple(plan.expert_sets),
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
        axes=tuple(dict.fromkeys([*plan.axes, *further])),
        options=tuple(tables.options),
        core_seconds=sum(each.provenance.seconds * each.provenance.threads for each in records),
        provenance={
            key: sorted({getattr(each.provenance, key) for each in records})
            for key in _PROVENANCE
            if records
        },
        notices=(*plan.problems, *plan.notices, *damaged),
    )
