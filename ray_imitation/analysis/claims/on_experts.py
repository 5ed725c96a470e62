"""Claims 1, 2, 8 and 9, whose unit is the expert."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from ray_imitation.analysis import published
from ray_imitation.analysis.claims.verdicts import Detail, Evidence
from ray_imitation.analysis.correlations import spearman_interval, spearman_lead
from ray_imitation.analysis.intervals import mean_interval
from ray_imitation.analysis.pairing import balanced
from ray_imitation.analysis.settings import EASE_SETTING, Setting, by_setting, grouped
from ray_imitation.analysis.units import Units, rf_runs, sv_runs
from ray_imitation.analysis.wording import accuracy_name, counted, name_of

ACCURACIES = [column for column in published.ACCURACY if not column.startswith("zero_shot")]
OVERSHOOT_LIMIT = 0.02


def accuracy(units: Units) -> Iterator[Evidence]:
    comparable = {p.name for p in units.results.info.populations if published.has_paper_world(p)}
    for setting, experts in by_setting(units.experts, ["population"]):
        for column in ACCURACIES:
            estimate = mean_interval(experts[column])
            if setting.population in comparable and estimate.n:
                mean, deviation = published.ACCURACY[column]
                yield Evidence(
                    accuracy_name(column), setting, estimate, "expert", round(mean - deviation, 2)
                )


def generalization(units: Units) -> Iterator[Evidence]:
    for setting, experts in by_setting(units.experts, ["population"]):
        outcome = experts["generalization_object_accuracy"]
        if outcome.isna().all():
            continue
        leads = tuple(
            Detail(
                f"lead of ρ over {name_of(rival)}",
                spearman_lead(experts["topsim"], experts[rival], outcome),
                "bootstrap",
            )
            for rival in units.measures
            if rival not in ("topsim", outcome.name)
        )
        estimate = spearman_interval(experts["topsim"], outcome)
        notes = _left_out(len(experts), estimate.n)
        yield Evidence("ρ", setting, estimate, "expert", notes=notes, details=leads)


def ease(units: Units) -> Iterator[Evidence]:
    for role in ("sender", "receiver"):
        for arm, setting, rows in _arms(units.ease[units.ease["role"] == role]):
            experts = _per_expert(rows, ["expert_topsim", "sol", *units.times])
            details = [
                Detail(
                    f"ρ with {name_of(time)}",
                    spearman_interval(experts["expert_topsim"], experts[time]),
                    f"{np.isinf(experts[time]).sum()} censored",
                )
                for time in units.times
            ]
            if rows["condition"].nunique() > 1:
                details += [
                    Detail(
                        f"{key['condition']} alone",
                        spearman_interval(one["expert_topsim"], one["sol"]),
                    )
                    for key, one in grouped(rows, ["condition"])
                ]
            estimate = spearman_interval(experts["expert_topsim"], experts["sol"])
            yield Evidence(
                f"{name_of(role)}, {arm}",
                setting,
                estimate,
                "expert",
                notes=_left_out(rows["expert"].nunique(), estimate.n),
                details=tuple(details),
            )


def overshoot(units: Units) -> Iterator[Evidence]:
    for arm, setting, rows in _arms(units.ease.dropna(subset="topsim_overshoot")):
        estimate = mean_interval(rows.groupby("expert")["topsim_overshoot"].mean())
        details = tuple(
            Detail(f"{key['condition']} alone", mean_interval(one["topsim_overshoot"]))
            for key, one in grouped(rows, ["condition"])
            if rows["condition"].nunique() > 1
        )
        yield Evidence(arm, setting, estimate, "expert", -inf, OVERSHOOT_LIMIT, details=details)


def _arms(frame: pd.DataFrame) -> Iterator[tuple[str, Setting, pd.DataFrame]]:
    for setting, rows in by_setting(frame, EASE_SETTING):
        if len(supervised := sv_runs(rows)):
            yield "SV", setting, supervised
        for key, reinforced in grouped(rf_runs(rows), ["objective_options"]):
            yield "RF", replace(setting, **key), reinforced


def _per_expert(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The mean over λ. An expert that is censored at one λ is censored."""
    experts = balanced(rows, "expert").groupby("expert")[columns]
    return experts.mean().mask(np.isinf(experts.max()), np.inf)


def _left_out(experts: int, used: int) -> tuple[str, ...]:
    if experts == used:
        return ()
    return (f"{counted(experts - used, 'expert')} left out for lack of a value.",)
