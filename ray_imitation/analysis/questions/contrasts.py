"""A contrast: one column's mean over some trials, minus its mean over others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np
import pandas as pd

from ray_imitation.analysis.questions.sources import NoMatchError, Source, answers, listed, matching
from ray_imitation.analysis.results import pairing
from ray_imitation.analysis.results.frames import Results
from ray_imitation.analysis.results.grouping import grouped
from ray_imitation.analysis.stats.intervals import Estimate
from ray_imitation.analysis.stats.mixed_model import difference_between, mean_over
from ray_imitation.analysis.stats.verdicts import MINIMUM, Evidence
from ray_imitation.errors import InputError
from ray_imitation.spec.questions import ContrastSection
from ray_imitation.spec.trials import Scalar

# Naming one of these picks out whole settings, so the sides may then differ in anything.
_WHOLE_SETTINGS = {"study", "variant", "expert_set", "population", "objective_options", "trial"}
# Otherwise the sides must agree in these, unless they are named.
_NEVER_IMPLIED = {"role", "k", "epochs", "generation", "rank_by", "evaluate_every"}


@dataclass(frozen=True)
class Comparison:
    """A contrast in one setting."""

    setting: dict[str, Scalar]  # what both sides have in common
    evidence: Evidence
    paired_by: str  # the unit, "end experts", or "" if the sides cannot be paired
    sides: tuple[Estimate, Estimate]
    notes: list[str]


def compare(results: Results, contrast: ContrastSection, key: str = "contrast") -> list[Comparison]:
    return answers(results, key, contrast, partial(comparisons, contrast=contrast))


def comparisons(source: Source, contrast: ContrastSection) -> list[Comparison]:
    """One for each value under `where`, and for each setting that both sides have."""
    rows = matching(source.rows, contrast.where)
    filters = [contrast.of, contrast.minus] if contrast.minus else [contrast.of]
    if any(len(each.get("k", [])) > 1 for each in filters):
        raise InputError("values of k are never averaged. List them under `where`")
    sides = [_usable(source, matching(rows, each), contrast.metric) for each in filters]
    named = {column for each in filters for column in each}
    shared = [
        column
        for column in source.design
        if column not in named
        if set(sides[0][column].dropna()) & set(sides[-1][column].dropna())
    ]
    both = pd.concat([side.assign(side=at) for at, side in enumerate(sides)], ignore_index=True)
    keys, found = list(dict.fromkeys([*contrast.where, *shared])), []
    for setting, cell in grouped(both, keys) if keys else [({}, both)]:
        if cell["side"].nunique() == len(sides):
            own = [source.runs(side, contrast.metric) for _, side in cell.groupby("side")]
            notes = list(_differences(source, contrast, own))
            found.append(_comparison(source, contrast, setting, own, notes))
    if not found:
        apart = [column for column in keys if both[column].nunique(dropna=False) > 1]
        raise NoMatchError(f"`of` and `minus` never agree in all of: {', '.join(apart)}.")
    return found


def _usable(source: Source, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    if source.unit == "mixture" and (rows := rows[~rows["kept_for_result"]]).empty:
        raise NoMatchError("A search kept these trials for their result (kept_for_result).")
    if rows[metric].isna().all():
        raise NoMatchError(
            f"None of the {len(rows):,} trials on one side has a value for {metric}."
        )
    return rows.dropna(subset=metric)


def _differences(
    source: Source, contrast: ContrastSection, sides: list[pd.DataFrame]
) -> Iterator[str]:
    """Refuses sides that mix conditions, and notes how else they differ."""
    named = {*contrast.of, *contrast.minus}
    for key, side in zip(("of", "minus"), sides, strict=False):
        if mixed := source.varying(side, getattr(contrast, key)):
            columns = "; ".join(f"{column} ({listed(side[column])})" for column in mixed)
            raise InputError(
                f"`{key}` mixes trials that differ in {columns}. Name one value, or list those "
                "that you want averaged"
            )
    differing = [
        column
        for column in source.design
        if column not in named and listed(sides[0][column]) != listed(sides[-1][column])
        if not (column in source.objective and "objective" in named)
    ]
    described = "; ".join(
        f"{c} ({listed(sides[0][c])} against {listed(sides[-1][c])})" for c in differing
    )
    # Settings that go together, such as vocabulary and length, are told apart by naming either.
    by_axis = named & set(source.design) - _NEVER_IMPLIED - set(source.objective)
    implied = by_axis and not {*_NEVER_IMPLIED, *source.objective} & set(differing)
    if differing and source.unit == "mixture" and not (named & _WHOLE_SETTINGS or implied):
        raise InputError(f"the sides also differ in {described}. If that is meant, name it in both")
    if differing:
        yield f"The sides also differ in {described}."


def _comparison(
    source: Source,
    contrast: ContrastSection,
    setting: dict[str, Scalar],
    sides: list[pd.DataFrame],
    notes: list[str],
) -> Comparison:
    unit = (
        "expert"
        if source.unit == "mixture" and max(s["k"].max() for s in sides) == 1
        else source.unit
    )
    rows, paired_by, means = _units(sides, contrast.metric, unit)
    used = [
        side[side["members"].isin(own["members"])] for side, own in zip(sides, means, strict=False)
    ]
    obstacle = pairing.why_not_learned(*used) if unit != "seed" else ""
    if any(np.isinf(side[contrast.metric]).any() for side in used):
        obstacle = "some runs are censored, so there is no mean"
    elif len(sides) > 1 and not paired_by:
        notes.append(f"The sides have no {unit} in common, and are compared unpaired.")
        obstacle = obstacle or (
            "a side has fewer than 3 values" if min(map(len, means)) < MINIMUM["seed"] else ""
        )
    if left_out := sum(map(len, sides)) - sum(map(len, used)):
        notes.append(f"{left_out:,} of the trials have no counterpart, and are left out.")
    for side in used:
        if (kept := pairing.balanced(side))["condition"].nunique() < side["condition"].nunique():
            notes.append(
                f"Not every {unit} has each objective, so only {listed(kept['condition'])} is used."
            )
    if unit == "mixture":
        notes.append(pairing.sharing_note(rows))
    estimator = difference_between if "side" in rows else mean_over
    above, below = (-inf, 0.0) if contrast.expect == "negative" else (0.0, inf)
    evidence = Evidence(rows, estimator, unit, above, below, obstacle)
    estimates = [*map(mean_over, means), Estimate()]
    return Comparison(
        setting, evidence, paired_by, (estimates[0], estimates[1]), [*filter(None, notes)]
    )


def _units(
    sides: list[pd.DataFrame], metric: str, unit: str
) -> tuple[pd.DataFrame, str, list[pd.DataFrame]]:
    """The rows to estimate from, paired as closely as the design allows, and each side's own."""
    if len(sides) == 2 and len(pairs := pairing.paired(sides[0], sides[1], metric)):
        return pairs, unit, [pairs.assign(y=pairs[side]) for side in ("of", "minus")]
    means = [pairing.per_mixture(pairing.balanced(side), metric) for side in sides]
    if len(sides) == 1:
        return means[0], "", means
    ends = [each["members"].map(pairing.ends_of) for each in means]
    if len(pairs := pairing.paired_by_ends(*means)):
        return (
            pairs,
            "end experts",
            [m[e.isin(o)] for m, e, o in zip(means, ends, ends[::-1], strict=True)],
        )
    return (
        pd.concat([means[0].assign(side=1), means[1].assign(side=0)], ignore_index=True),
        "",
        means,
    )
