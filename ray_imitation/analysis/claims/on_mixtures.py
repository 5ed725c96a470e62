"""The claims with one value for each mixture."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from ray_imitation.analysis.claims.arms import arms, cells, small_coeffs
from ray_imitation.analysis.claims.decisions import Finding
from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.results.pairing import (
    balanced,
    paired,
    paired_by_ends,
    per_mixture,
    sharing_note,
)
from ray_imitation.analysis.stats.intervals import LEVEL
from ray_imitation.analysis.stats.mixed_model import mean_over, slope_over
from ray_imitation.analysis.stats.verdicts import Evidence


def selection(units: Units) -> Iterator[Finding]:
    for key, reinforced, supervised in cells(_mixed(units), "sender"):
        pairs = paired(small_coeffs(reinforced), supervised, "selection")
        yield from _difference("selection, RF − SV", key, pairs, ("RF", "SV"))


def entropy_coeff(units: Units) -> Iterator[Finding]:
    for key, runs, _ in cells(_mixed(units), "sender"):
        coeffs = runs["entropy_coeff"]
        if (least := coeffs.min()) < (most := coeffs.max()):
            pairs = paired(runs[coeffs == least], runs[coeffs == most], "selection")
            sides = (f"λ={least:g}", f"λ={most:g}")
            yield from _difference("selection, smallest λ − largest", key, pairs, sides)


def multilingual(units: Units) -> Iterator[Finding]:
    for key, reinforced, supervised in cells(_mixed(units), "receiver"):
        pairs = paired(supervised, small_coeffs(reinforced), "min_accuracy")
        yield from _difference("lowest accuracy, SV − RF", key, pairs, ("SV", "RF"))


def skew(units: Units) -> Iterator[Finding]:
    # Two values have no skew.
    trials = units.trials[units.trials["k"] > 2].dropna(subset=["rank_skew", "selection"])
    found = list(arms(trials, "sender"))
    for arm, key, runs in found:
        slopes = sum(other["setting"] == key["setting"] for _, other, _ in found)
        slope = partial(slope_over, predictors=["rank_skew"], level=1 - (1 - LEVEL) / slopes)
        mixtures = per_mixture(balanced(runs), "selection")
        notes = [sharing_note(mixtures), f"The interval is widened for {slopes} slopes."]
        yield Finding(arm, Evidence(mixtures, slope, "mixture", 0, 0), **key, notes=notes)


def spread(units: Units) -> Iterator[Finding]:
    slope = partial(slope_over, predictors=["rank_spread"])
    for key, reinforced, supervised in cells(_mixed(units).dropna(subset="rank_spread"), "sender"):
        if len(pairs := paired(small_coeffs(reinforced), supervised, "selection")):
            details = {
                f"slope under {arm}": slope(pairs.assign(y=pairs[side]))
                for arm, side in (("RF", "of"), ("SV", "minus"))
            }
            evidence, notes = Evidence(pairs, slope, "mixture"), [sharing_note(pairs)]
            yield Finding("slope, RF − SV", evidence, **key, notes=notes, details=details)


def mixture_size(units: Units) -> Iterator[Finding]:
    sizes: dict[tuple[Any, str], dict[int, tuple[pd.DataFrame, pd.DataFrame]]] = {}
    for key, reinforced, supervised in cells(_mixed(units), "sender"):
        runs = small_coeffs(reinforced[reinforced["members"].isin(supervised["members"])])
        if len(runs):
            by_k = sizes.setdefault((key["setting"], key["objective_options"]), {})
            by_k[key["k"]] = runs, supervised
    for (setting, options), by_k in sizes.items():
        least, most = min(by_k), max(by_k)
        runs, supervised = (pd.concat(side) for side in zip(by_k[least], by_k[most], strict=True))
        ends = runs["members"].map(lambda members: (members[0], members[-1]))
        pairs = paired(
            runs[runs["k"].groupby(ends).transform("nunique") > 1], supervised, "selection"
        )
        if len(pairs):
            small = pairs["members"].map(len) == least
            evidence = Evidence(paired_by_ends(pairs[small], pairs[~small]), mean_over, "mixture")
            notes = [f"k = {least} minus k = {most}, between the same lowest and highest expert."]
            yield Finding("RF − SV, smallest k − largest", evidence, setting, None, options, notes)


def _mixed(units: Units) -> pd.DataFrame:
    return units.trials[units.trials["k"] > 1]


def _difference(
    part: str, key: dict[str, Any], pairs: pd.DataFrame, sides: tuple[str, str]
) -> Iterator[Finding]:
    if len(pairs):
        means = (mean_over(pairs.assign(y=pairs[side])) for side in ("of", "minus"))
        details = {f"under {side}": mean for side, mean in zip(sides, means, strict=True)}
        evidence = Evidence(pairs, mean_over, "mixture")
        yield Finding(part, evidence, **key, notes=[sharing_note(pairs)], details=details)
