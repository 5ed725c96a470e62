"""The claims with one value for each expert."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any

import pandas as pd

from ray_imitation.analysis.claims.arms import arms
from ray_imitation.analysis.claims.decisions import Finding
from ray_imitation.analysis.reference_values import ACCURACY, has_paper_world
from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.results.pairing import balanced, why_not_learned
from ray_imitation.analysis.stats.correlations import spearman_interval, spearman_lead
from ray_imitation.analysis.stats.intervals import Estimate, mean_interval
from ray_imitation.analysis.stats.verdicts import Evidence
from ray_imitation.analysis.wording import accuracy_name, counted, name_of

ACCURACIES = [column for column in ACCURACY if not column.startswith("zero_shot")]
GENERALIZATION = "generalization_object_accuracy"
VALIDATION = "validation_object_accuracy"
OVERSHOOT_LIMIT = 0.02


def accuracy(units: Units) -> Iterator[Finding]:
    comparable = {each.name for each in units.results.info.expert_sets if has_paper_world(each)}
    for setting, experts in units.experts.groupby("setting", sort=False):
        for column in ACCURACIES:
            if setting.expert_set in comparable and len(rows := experts.dropna(subset=column)):
                mean, deviation = ACCURACY[column]
                evidence = Evidence(
                    rows, partial(_mean, column), "expert", round(mean - deviation, 2)
                )
                yield Finding(accuracy_name(column), evidence, setting)


def generalization(units: Units) -> Iterator[Finding]:
    for setting, experts in units.experts.groupby("setting", sort=False):
        if experts[GENERALIZATION].count():
            leads = {
                f"lead of ρ over {name_of(rival)}": _lead(rival, GENERALIZATION, experts)
                for rival in units.measures
                if rival not in ("topsim", GENERALIZATION)
            }
            evidence, notes = _correlated(experts, GENERALIZATION)
            yield Finding("ρ", evidence, setting, notes=notes, details=leads)


def ease(units: Units) -> Iterator[Finding]:
    for role in ("sender", "receiver"):
        others = [*units.times, "sol_frozen"]
        for arm, key, experts in _per_expert(units, role, ["sol", *others]):
            details = {f"ρ with {name_of(other)}": _rho(other, experts) for other in others}
            evidence, notes = _correlated(experts, "sol")
            evidence = replace(evidence, obstacle=why_not_learned(experts))
            yield Finding(f"{name_of(role)}, {arm}", evidence, **key, notes=notes, details=details)


def overshoot(units: Units) -> Iterator[Finding]:
    column = "topsim_overshoot"
    for arm, key, experts in _per_expert(units, "sender", [column]):
        if len(rows := experts.dropna(subset=column)):
            limits, obstacle = (-inf, OVERSHOOT_LIMIT), why_not_learned(rows)
            yield Finding(
                arm, Evidence(rows, partial(_mean, column), "expert", *limits, obstacle), **key
            )


def lead_over_accuracy(units: Units) -> Iterator[Finding]:
    for setting, experts in units.experts.groupby("setting", sort=False):
        if len(rows := experts.dropna(subset=["topsim", VALIDATION, GENERALIZATION])):
            evidence = Evidence(rows, partial(_lead, VALIDATION, GENERALIZATION), "expert")
            yield Finding("generalization", evidence, setting)
    for role in ("sender", "receiver"):
        for arm, key, experts in _per_expert(units, role, ["sol"]):
            if len(rows := experts.dropna(subset=["topsim", VALIDATION, "sol"])):
                lead, obstacle = partial(_lead, VALIDATION, "sol"), why_not_learned(rows)
                evidence = Evidence(rows, lead, "expert", obstacle=obstacle)
                yield Finding(f"SOL, {name_of(role)}, {arm}", evidence, **key)


def _per_expert(
    units: Units, role: str, columns: list[str]
) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    """The mean over seeds and λ, beside the expert's own measures. One censored run censors it."""
    accuracies = dict(zip(units.experts["members"], units.experts[VALIDATION], strict=True))
    columns = [*columns, "experts_topsim", "max_accuracy", "chance"]
    for arm, key, runs in arms(units.trials[units.trials["k"] == 1], role):
        seeds = balanced(runs).groupby(["members", "condition"], sort=False)[columns]
        means = seeds.mean().groupby("members").mean()
        means = means.mask(seeds.max().groupby("members").max() == inf, inf)
        means[VALIDATION] = [accuracies.get(members, nan) for members in means.index]
        yield arm, key, means.reset_index().rename(columns={"experts_topsim": "topsim"})


def _correlated(experts: pd.DataFrame, column: str) -> tuple[Evidence, list[str]]:
    rows = experts.dropna(subset=["topsim", column])
    lacking = len(experts) - len(rows)
    notes = [f"{counted(lacking, 'expert')} left out for lack of a value."] if lacking else []
    return Evidence(rows, partial(_rho, column), "expert"), notes


def _mean(column: str, experts: pd.DataFrame) -> Estimate:
    return mean_interval(experts[column])


def _rho(column: str, experts: pd.DataFrame) -> Estimate:
    return spearman_interval(experts["topsim"], experts[column])


def _lead(rival: str, column: str, experts: pd.DataFrame) -> Estimate:
    return spearman_lead(experts["topsim"], experts[rival], experts[column])
