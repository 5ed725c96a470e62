"""From the store to tables. Reads the stored plan, and so runs no plug-in."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ray_imitation.analysis.languages import Languages
from ray_imitation.analysis.results import frames as results
from ray_imitation.analysis.results.frames import option_columns
from ray_imitation.analysis.results.outcomes import Outcomes
from ray_imitation.analysis.results.probes import probe_columns, probe_names
from ray_imitation.analysis.results.rounds import ROUND_MEASURES, PopulationRows
from ray_imitation.analysis.results.selection import Floats
from ray_imitation.analysis.results.traits import with_ease
from ray_imitation.game.world import training_objects
from ray_imitation.metrics.summary import position_entropy
from ray_imitation.spec.components import OBJECTIVE, options_of
from ray_imitation.spec.plugin_code import PluginCode
from ray_imitation.spec.reading import SweepSource
from ray_imitation.spec.trials import ImitationSpec, Scalar
from ray_imitation.store.folder import Store
from ray_imitation.store.plan import (
    Plan,
    PlannedExpert,
    PlannedPopulation,
    PlannedTrial,
    teacher_record,
)
from ray_imitation.store.plans import load_plan
from ray_imitation.store.records import Curves, Record
from ray_imitation.store.status import done_records, status_of

SAMPLE_OBJECTS = 4
_PROVENANCE = ("processor", "device", "backend", "ray_imitation", "python", "torch", "numba")


def load_results(
    sweep: SweepSource = "quick", out: str | os.PathLike[str] = "runs"
) -> results.Results:
    """A sweep's finished trials, as DataFrames: `.experts`, `.trials`, `.curves` and others."""
    store = Store(os.fspath(out))
    plan = load_plan(sweep, store)
    for line in status_of(plan, store).warnings():
        warnings.warn(line, stacklevel=2)
    return results_of(plan, store)


def results_of(plan: Plan, store: Store) -> results.Results:
    tables = _Tables(plan, store)
    for expert in plan.experts:
        tables.add_expert(expert)
    for trial in plan.trials:
        tables.add_trial(trial)
    for population in plan.population_trials:
        tables.add_population(population)
    info, statistics = _info(plan, store, tables), [s.name for s in tables.outcomes.statistics]
    extra = [name for expert in plan.experts for name in expert.columns]
    extra += ["mean_length"] * any("mean_length" in row for row in tables.experts)
    populations = tables.populations
    frames = results.Results(
        _frame(tables.experts, [*results.EXPERT_COLUMNS, *extra]),
        _frame(
            tables.trials,
            [
                *results.DESIGN_COLUMNS,
                *statistics,
                *further_columns(plan),
                *info.axes,
                *info.options,
            ],
        ),
        _frame(tables.weights, results.WEIGHT_COLUMNS),
        tables.curve_frame(),
        _frame(tables.samples, results.SAMPLE_COLUMNS),
        info,
        _frame(populations.rounds, [*results.ROUND_COLUMNS, *info.round_design, *ROUND_MEASURES]),
        *map(pd.DataFrame, (populations.members, populations.teachers, populations.cross_play)),
        languages=Languages(plan, store),
    )
    return with_ease(frames)


def further_columns(plan: Plan) -> list[str]:
    """Those of `trials` that come from users' measures and from probes."""
    probed = any(trial.probe for trial in plan.trials)
    return [*(f"imitator_{name}" for name in plan.measures), *probe_names(plan.analysis) * probed]


class _Tables:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.outcomes = Outcomes(store, plan.analysis)
        self.options: dict[str, None] = {}
        self.experts: list[Mapping[str, Scalar]] = []
        self.trials: list[Mapping[str, Scalar]] = []
        self.weights: list[Mapping[str, Scalar]] = []
        self.samples: list[Mapping[str, Scalar]] = []
        self.populations = PopulationRows()
        self.curves: dict[tuple[str, str, str], tuple[Floats, Floats]] = {}
        self.done = done_records(plan, store)
        self.rankings: dict[str, Scalar] = {}  # the first that each trial was listed under
        self.missing: Counter[str] = Counter(plan.waiting_by_study)

    def add_expert(self, expert: PlannedExpert) -> None:
        record = teacher_record(self.store, expert.trial, expert.language)
        if record is None:
            self.missing["experts"] += 1
            return
        messages = self.outcomes.messages_of(record)
        undefined = record.summary.undefined | expert.undefined
        self.experts.append(
            {"seed": record.spec.seed, "position_entropy": position_entropy(messages)}
            | record.summary.values
            | expert.columns
            | {"expert": expert.name, "source": expert.source, "trial": expert.trial}
            | dict.fromkeys(("expert_set", "population"), expert.expert_set)
            | {"undefined": "; ".join(f"{name}: {why}" for name, why in undefined.items())}
        )
        self._add_samples(expert.name, record, messages)
        if expert.source == "trained":
            self._add_curves(record, record.curves())

    def add_trial(self, trial: PlannedTrial) -> None:
        record, members = self.done.get(trial.trial), self.plan.mixtures[trial.mixture]
        outcome = record and self.outcomes.of(record, members)
        if not record or not outcome:
            self.missing[trial.study] += 1
            return
        imitator = outcome.imitator
        keys: dict[str, Scalar] = {"trial": trial.trial, "study": trial.study}
        for rank, member in enumerate(members):
            accuracy = imitator.accuracies[rank]
            self.weights.append(
                {
                    **keys,
                    "expert": member.name,
                    "rank": rank,
                    "trial_row": len(self.trials),
                    "topsim": member.topsim,
                    "rank_value": member.rank_value,
                    "weight": outcome.weights[rank],
                    "accuracy": accuracy[-1],
                    "share": member.share,
                }
            )
            self.curves[record.id, "accuracy", member.name] = (imitator.epochs, accuracy)
        self.trials.append(
            keys
            | dict.fromkeys(("expert_set", "population"), trial.expert_set)
            | {"mixture": "+".join(each.name for each in members)}
            | {"kept_for_result": trial.kept_for_result}
            | trial.columns
            | outcome.statistics
            | self._option_columns(trial, record)
            | self._further_columns(trial)
        )
        is_new, rank_by = record.id not in self.rankings, trial.columns["rank_by"]
        first = self.rankings.setdefault(record.id, rank_by)
        metric = "selection" if rank_by == first else f"selection_by_{rank_by}"
        self._add_curves(record, {"epoch": imitator.epochs, metric: imitator.selection_curve()})
        if is_new:
            self._add_curves(record, outcome.curves)
            if imitator.messages is not None:
                self._add_samples(record.id, record, imitator.messages)

    def add_population(self, trial: PlannedPopulation) -> None:
        if record := self.done.get(trial.trial):
            self.populations.add(trial, record)
        else:
            self.missing[trial.study] += 1

    def _further_columns(self, trial: PlannedTrial) -> dict[str, float | None]:
        columns = {f"imitator_{name}": value for name, value in trial.measures.items()}
        if probe := self.done.get(trial.probe or ""):
            return columns | probe_columns(probe, self.plan.analysis)
        if trial.probe:
            self.missing[trial.study] += 1
        return columns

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
    status, records = status_of(plan, store), tables.done.values()
    further = [n for each in plan.trials for n in each.columns if n not in results.DESIGN_COLUMNS]
    return results.SweepInfo(
        name=plan.name,
        expert_sets=tuple(plan.expert_sets),
        settings=plan.settings,
        command=plan.command,
        planned=status.trials,
        done=status.done,
        failed=len(status.failures),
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
        round_design=tuple(tables.populations.design),
        searches=tuple(plan.searches),
        contrasts=plan.contrasts,
        plots=plan.plots,
        core_seconds=sum(each.provenance.seconds * each.provenance.threads for each in records),
        provenance={
            key: sorted({getattr(each.provenance, key) for each in records})
            for key in _PROVENANCE
            if records
        },
        notices=(*plan.problems, *plan.notices, *status.warnings()),
    )
