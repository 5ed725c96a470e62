"""Claims 3 to 7 and 10, whose unit is the mixture."""

from collections.abc import Iterator

import pandas as pd

from ray_imitation.analysis.claims.verdicts import Detail, Evidence
from ray_imitation.analysis.correlations import pearson_interval
from ray_imitation.analysis.intervals import Estimate, mean_interval, slope_interval
from ray_imitation.analysis.pairing import (
    balanced,
    balanced_within_k,
    disjoint,
    paired,
    per_mixture,
    reinforce_and_supervised,
    sharing_note,
)
from ray_imitation.analysis.settings import MIXTURE_SETTING, Setting, by_setting, grouped
from ray_imitation.analysis.units import Units, rf_runs, sv_runs

SKEW_LIMIT = 0.3


def selection(units: Units) -> Iterator[Evidence]:
    for setting, reinforced, supervised in reinforce_and_supervised(units, "sender"):
        pairs = paired(rf_runs(reinforced), supervised, "selection")
        if len(pairs):
            each_coeff = [
                Detail(f"{key['condition']} − SV", _mean_difference(runs, supervised, "selection"))
                for key, runs in grouped(_in_order(reinforced), ["condition"])
            ]
            sides = ("selection under RF", "selection under SV")
            yield _contrast("selection, RF − SV", setting, pairs, sides, each_coeff)


def entropy_coeff(units: Units) -> Iterator[Evidence]:
    for setting, reinforced, _ in reinforce_and_supervised(units, "sender"):
        coeffs = reinforced["entropy_coeff"]
        smallest, largest = coeffs.min(), coeffs.max()
        pairs = paired(reinforced[coeffs == smallest], reinforced[coeffs == largest], "selection")
        if smallest < largest and len(pairs):
            common = _in_order(reinforced[reinforced["mixture"].isin(pairs.index)])
            between = [
                Detail(f"selection at λ={key['entropy_coeff']:g}", mean_interval(runs["selection"]))
                for key, runs in grouped(common, ["entropy_coeff"])
                if smallest < key["entropy_coeff"] < largest
            ]
            sides = (f"selection at λ={smallest:g}", f"selection at λ={largest:g}")
            yield _contrast("selection, smallest λ − largest", setting, pairs, sides, between)


def skew(units: Units) -> Iterator[Evidence]:
    senders = units.mixtures[units.mixtures["role"] == "sender"]
    arms = [("RF", s, rf_runs(runs)) for s, runs, _ in reinforce_and_supervised(units, "sender")]
    arms += [("SV", s, runs) for s, runs in by_setting(sv_runs(senders), MIXTURE_SETTING)]
    for arm, setting, runs in arms:
        # Two values have no skew.
        rows = balanced_within_k(runs[runs["k"] > 2].dropna(subset=["rank_skew", "selection"]))
        if rows.empty:
            continue
        mixtures = per_mixture(rows)
        estimate = pearson_interval(mixtures["rank_skew"], mixtures["selection"], mixtures["k"])
        details = [
            Detail(f"r at k = {key['k']}", pearson_interval(one["rank_skew"], one["selection"]))
            for key, one in grouped(mixtures, ["k"])
            if mixtures["k"].nunique() > 1
        ]
        # Skew and spread go together in most designs, and spread is known to matter.
        columns = (mixtures[name] for name in ("rank_skew", "selection", "k", "rank_spread"))
        details.append(Detail("r with spread held constant", pearson_interval(*columns)))
        notes = _notes(mixtures, rows if arm == "RF" else None)
        yield Evidence(
            arm, setting, estimate, "mixture", -SKEW_LIMIT, SKEW_LIMIT, notes, tuple(details)
        )


def spread(units: Units) -> Iterator[Evidence]:
    for setting, reinforced, supervised in reinforce_and_supervised(units, "sender"):
        rows = rf_runs(reinforced).dropna(subset=["rank_spread", "selection"])
        rows = balanced_within_k(rows[rows["mixture"].isin(supervised["mixture"])])
        pairs = paired(rows, supervised, "selection")
        if pairs.empty:
            continue
        details = [
            Detail("slope under RF", _slope_within_k(pairs, "first")),
            Detail("slope under SV", _slope_within_k(pairs, "second")),
            *(
                Detail(
                    f"{key['condition']} − SV",
                    _slope_within_k(paired(runs, supervised, "selection"), "difference"),
                )
                for key, runs in grouped(_in_order(reinforced), ["condition"])
            ),
        ]
        if pairs["k"].nunique() > 1:
            pooled = paired(balanced(rows), supervised, "selection")
            estimate = slope_interval(pooled["rank_spread"], pooled["difference"])
            details.append(Detail("one line through all k", estimate, "as the paper draws it"))
        estimate, notes = _slope_within_k(pairs, "difference"), _notes(pairs, rows)
        yield Evidence(
            "slope, RF − SV", setting, estimate, "mixture", notes=notes, details=tuple(details)
        )


def mixture_size(units: Units) -> Iterator[Evidence]:
    for setting, reinforced, _ in reinforce_and_supervised(units, "sender"):
        rows = balanced(rf_runs(reinforced).dropna(subset="relative_entropy"))
        if rows["k"].nunique() < 2:
            continue
        mixtures = per_mixture(rows)
        mixtures["ends"] = [f"{members[0]}+{members[-1]}" for members in mixtures["members"]]
        # Narrow mixtures select less, so k is varied between the same two end experts if it can be.
        matched = mixtures[mixtures.groupby("ends")["k"].transform("nunique") > 1]
        estimate = slope_interval(mixtures["k"], mixtures["relative_entropy"])
        details, how = [], "Too few mixtures have the same end experts, so range may vary with k."
        if 2 * len(matched) >= len(mixtures) and len(matched) >= matched["ends"].nunique() + 2:
            details.append(Detail("one line through all mixtures", estimate))
            mixtures, how = matched, "k varies between the same lowest and highest expert."
            estimate = slope_interval(matched["k"], matched["relative_entropy"], matched["ends"])
        details += [
            Detail(f"entropy ÷ log₂ k at k = {k}", mean_interval(one["relative_entropy"]))
            for k, one in mixtures.groupby("k")
        ]
        notes = (how, *_notes(mixtures, rows))
        yield Evidence(
            "slope on k", setting, estimate, "mixture", notes=notes, details=tuple(details)
        )


def multilingual(units: Units) -> Iterator[Evidence]:
    for setting, reinforced, supervised in reinforce_and_supervised(units, "receiver"):
        pairs = paired(supervised, rf_runs(reinforced), "min_accuracy")
        if len(pairs):
            each_coeff = [
                Detail(
                    f"SV − {key['condition']}", _mean_difference(supervised, runs, "min_accuracy")
                )
                for key, runs in grouped(_in_order(reinforced), ["condition"])
            ]
            sides = ("lowest accuracy under SV", "lowest accuracy under RF")
            yield _contrast("lowest accuracy, SV − RF", setting, pairs, sides, each_coeff)


def _contrast(
    part: str, setting: Setting, pairs: pd.DataFrame, sides: tuple[str, str], further: list[Detail]
) -> Evidence:
    details = [
        Detail(sides[0], mean_interval(pairs["first"])),
        Detail(sides[1], mean_interval(pairs["second"])),
        *further,
    ]
    if pairs["k"].nunique() > 1:
        details += [
            Detail(f"the difference at k = {k}", mean_interval(one["difference"]))
            for k, one in pairs.groupby("k")
        ]
    if len(apart := disjoint(pairs)) < len(pairs):
        details.append(
            Detail(
                "the difference in mixtures that share no expert",
                mean_interval(apart["difference"]),
            )
        )
    estimate = mean_interval(pairs["difference"])
    return Evidence(part, setting, estimate, "mixture", notes=_notes(pairs), details=tuple(details))


def _mean_difference(first: pd.DataFrame, second: pd.DataFrame, column: str) -> Estimate:
    return mean_interval(paired(first, second, column)["difference"])


def _slope_within_k(pairs: pd.DataFrame, column: str) -> Estimate:
    return slope_interval(pairs["rank_spread"], pairs[column], pairs["k"])


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("condition_order", kind="stable")


def _notes(mixtures: pd.DataFrame, reinforced: pd.DataFrame | None = None) -> tuple[str, ...]:
    notes = [sharing_note(mixtures)]
    if reinforced is not None:
        used = {
            k: ", ".join(f"{coeff:g}" for coeff in sorted(rows["entropy_coeff"].unique()))
            for k, rows in reinforced.groupby("k")
        }
        each_k = [f"{coeffs} for k = {k}" for k, coeffs in used.items()]
        distinct = set(used.values())
        notes.append(f"RF here is λ = {'; '.join(distinct if len(distinct) == 1 else each_k)}.")
    return tuple(note for note in notes if note)
