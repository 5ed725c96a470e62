"""The claims with one value for each mixture. Claims 3, 4 and 10 are contrasts like a user's."""

from collections.abc import Iterator
from functools import partial
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from ray_imitation.analysis.claims.arms import arms, cells, small_coeffs
from ray_imitation.analysis.claims.decisions import Finding
from ray_imitation.analysis.questions.contrasts import comparisons
from ray_imitation.analysis.questions.sources import listed, trials_source
from ray_imitation.analysis.results import pairing
from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.results.traits import gaps
from ray_imitation.analysis.stats.intervals import LEVEL
from ray_imitation.analysis.stats.mixed_model import mean_over, slope_over
from ray_imitation.analysis.stats.verdicts import Evidence
from ray_imitation.analysis.wording import counted
from ray_imitation.spec.questions import ContrastSection, Filter

_SV: Filter = {"objective": ["supervised"]}


def selection(units: Units) -> Iterator[Finding]:
    for key, reinforced, supervised in _rf_and_sv(units, "sender", "selection"):
        metric = _selection_of(reinforced, supervised)
        contrast = ContrastSection(metric=metric, of=_rf(reinforced), minus=_SV, expect="positive")
        sides = {"RF": reinforced, "SV": supervised}
        yield _finding(units, "selection, RF − SV", key, contrast, sides)


def entropy_coeff(units: Units) -> Iterator[Finding]:
    for key, runs, _ in cells(units.trials.dropna(subset="selection"), "sender"):
        coeffs = runs["entropy_coeff"]
        least, most = _shared(runs[coeffs == coeffs.min()], runs[coeffs == coeffs.max()])
        if coeffs.nunique() > 1 and len(least):
            metric = _selection_of(least, most)
            contrast = ContrastSection(
                metric=metric, of=_rf(least), minus=_rf(most), expect="positive"
            )
            sides = {f"λ={coeffs.min():g}": least, f"λ={coeffs.max():g}": most}
            yield _finding(units, "selection, smallest λ − largest", key, contrast, sides)


def multilingual(units: Units) -> Iterator[Finding]:
    for key, reinforced, supervised in _rf_and_sv(units, "receiver", "min_accuracy"):
        contrast = ContrastSection(
            metric="min_accuracy", of=_SV, minus=_rf(reinforced), expect="positive"
        )
        sides = {"SV": supervised, "RF": reinforced}
        yield _finding(units, "lowest accuracy, SV − RF", key, contrast, sides)


def skew(units: Units) -> Iterator[Finding]:
    # Two values have no skew.
    trials = units.trials[units.trials["k"] > 2].dropna(subset=["rank_skew", "selection"])
    found = list(arms(trials, "sender"))
    for arm, key, runs in found:
        slopes = sum(other["setting"] == key["setting"] for _, other, _ in found)
        slope = partial(slope_over, predictors=["rank_skew"], level=1 - (1 - LEVEL) / slopes)
        metric = _selection_of(runs := pairing.balanced(runs))
        rows = pairing.per_mixture(runs, metric)
        notes = [pairing.sharing_note(rows), f"The interval allows for {counted(slopes, 'slope')}."]
        evidence = Evidence(rows, slope, "mixture", 0, 0, pairing.why_not_learned(runs))
        yield Finding(arm, evidence, **key, notes=notes, statistic=metric)


def spread(units: Units) -> Iterator[Finding]:
    slope = partial(slope_over, predictors=["rank_spread"])
    for key, *sides in _rf_and_sv(units, "sender", "selection"):
        metric = _selection_of(*sides)
        if len(pairs := pairing.paired(sides[0], sides[1], metric).dropna(subset="rank_spread")):
            details = {
                f"slope under {arm}": slope(pairs.assign(y=pairs[side]))
                for arm, side in (("RF", "of"), ("SV", "minus"))
            }
            evidence = Evidence(pairs, slope, "mixture", obstacle=pairing.why_not_learned(*sides))
            notes = [pairing.sharing_note(pairs)]
            yield Finding(
                "slope, RF − SV", evidence, **key, notes=notes, details=details, statistic=metric
            )


def mixture_size(units: Units) -> Iterator[Finding]:
    sizes: dict[tuple[Any, str], dict[int, list[pd.DataFrame]]] = {}
    for key, *sides in _rf_and_sv(units, "sender", "selection", balance=False):
        sizes.setdefault((key["setting"], key["objective_options"]), {})[key["k"]] = sides
    for (setting, options), by_k in sizes.items():
        least, most = min(by_k), max(by_k)
        runs, supervised = (pd.concat(side) for side in zip(by_k[least], by_k[most], strict=True))
        matched = (
            runs.groupby(runs["members"].map(pairing.ends_of), sort=False)["k"].transform("nunique")
            > 1
        )
        runs, supervised = _shared(pairing.balanced(runs[matched]), supervised)
        if runs["k"].nunique() > 1:
            pairs = pairing.paired(runs, supervised, metric := _selection_of(runs, supervised))
            small = pairs["members"].map(len) == least
            rows = pairing.paired_by_ends(pairs[small], pairs[~small])
            evidence = Evidence(
                rows, mean_over, "mixture", obstacle=pairing.why_not_learned(runs, supervised)
            )
            notes = [f"k = {least} minus k = {most}, between the same lowest and highest expert."]
            yield Finding(
                "RF − SV, smallest k − largest",
                evidence,
                setting,
                None,
                options,
                notes,
                statistic=metric,
            )


def ease(units: Units) -> Iterator[Finding]:
    experts = units.experts.set_index("expert")
    traits = {
        "topsim": experts["topsim"],
        "time": np.log(experts["ease_t99"].astype(float).clip(1)),
    }
    slope = partial(slope_over, predictors=["topsim", "time"], constant=False)
    for key, *sides in _rf_and_sv(units, "sender", "selection"):
        pairs = pairing.paired(sides[0], sides[1], metric := _selection_of(*sides))
        rows = pairs.assign(**{name: gaps(pairs, 2 * trait) for name, trait in traits.items()})
        if key["k"] == 2 and len(rows := rows.dropna(subset=list(traits))):
            details = {
                "slope on topsim alone": slope(rows, predictors=["topsim"]),
                "slope on topsim, given T": slope(rows, predictors=["time", "topsim"]),
            }
            lacking = len(pairs) - len(rows)
            notes = [f"{counted(lacking, 'pair')} left out for lack of a T or a topsim."] * bool(
                lacking
            )
            evidence = Evidence(rows, slope, "mixture", -inf, 0, pairing.why_not_learned(*sides))
            yield Finding(
                "slope on log T", evidence, **key, notes=notes, details=details, statistic=metric
            )


def _rf_and_sv(
    units: Units, role: str, metric: str, balance: bool = True
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """For each setting and k, the runs on the mixtures that have both."""
    trials = units.trials[units.trials["k"] > 1].dropna(subset=metric)
    for key, reinforced, supervised in cells(trials, role):
        reinforced, supervised = _shared(small_coeffs(reinforced), supervised)
        if len(reinforced):
            yield key, *_shared(pairing.balanced(reinforced) if balance else reinforced, supervised)


def _shared(one: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return one[one["members"].isin(other["members"])], other[other["members"].isin(one["members"])]


def _selection_of(*sides: pd.DataFrame) -> str:
    """One snapshot is noisy, but released trials have no more."""
    return (
        "late_selection" if all(s["late_selection"].notna().all() for s in sides) else "selection"
    )


def _rf(runs: pd.DataFrame) -> Filter:
    return {"objective": ["reinforce"], "entropy_coeff": sorted(set(runs["entropy_coeff"]))}


def _finding(
    units: Units,
    part: str,
    key: dict[str, Any],
    contrast: ContrastSection,
    sides: dict[str, pd.DataFrame],
) -> Finding:
    source = trials_source(pd.concat(sides.values()), units.results.info, contrast.metric)
    (found,) = comparisons(source, contrast)
    details = {f"under {side}": mean for side, mean in zip(sides, found.sides, strict=True)}
    notes = list(found.notes)
    if "RF" in sides:
        notes.append(f"RF here is λ = {listed(sides['RF']['entropy_coeff'])}.")
    return Finding(
        part, found.evidence, **key, notes=notes, details=details, statistic=contrast.metric
    )
