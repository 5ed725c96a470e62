"""Like-for-like sets of mixtures, from the rows of one setting and role."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ray_imitation.analysis.settings import MIXTURE_SETTING, Setting, by_setting, grouped
from ray_imitation.analysis.units import MIXTURE_VALUES, Units, sv_runs
from ray_imitation.analysis.wording import counted


def reinforce_and_supervised(
    units: Units, role: str
) -> Iterator[tuple[Setting, pd.DataFrame, pd.DataFrame]]:
    """Each setting's reinforce rows, one set of options at a time, with its supervised rows."""
    for setting, rows in by_setting(
        units.mixtures[units.mixtures["role"] == role], MIXTURE_SETTING
    ):
        reinforced = rows[rows["objective"] == "reinforce"]
        for key, runs in grouped(reinforced, ["objective_options"]):
            yield replace(setting, **key), runs, sv_runs(rows)


def per_mixture(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per mixture: the mean over the conditions in `rows`."""
    groups = rows.groupby("mixture", sort=False)
    return groups[MIXTURE_VALUES].mean().join(groups[["k", "members"]].first())


def paired(first: pd.DataFrame, second: pd.DataFrame, column: str) -> pd.DataFrame:
    """The mixtures that have `column` on both sides, with `first`, `second` and `difference`."""
    pairs = per_mixture(first)
    pairs = pairs.assign(
        first=pairs[column], second=second.groupby("mixture")[column].mean().reindex(pairs.index)
    )
    pairs["difference"] = pairs["first"] - pairs["second"]
    return pairs.dropna(subset="difference")


def balanced(rows: pd.DataFrame, unit: str = "mixture") -> pd.DataFrame:
    """The conditions that every unit has, or else the one that most have.

    A trend over units would otherwise partly be one over λ, where only some have λ = 0.
    """
    if rows.empty:
        return rows
    coverage = rows.groupby("condition", sort=False).size()
    shared = coverage.index[coverage == rows[unit].nunique()]
    return rows[rows["condition"].isin(shared if len(shared) else [coverage.idxmax()])]


def balanced_within_k(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([balanced(one) for _, one in rows.groupby("k")]) if len(rows) else rows


def disjoint(mixtures: pd.DataFrame) -> pd.DataFrame:
    """Mixtures with no expert in common, taken by size and name, never by their results."""
    used: set[str] = set()
    chosen = []
    for name, members in mixtures.sort_index().sort_values("k", kind="stable")["members"].items():
        if used.isdisjoint(members):
            used.update(members)
            chosen.append(name)
    return mixtures.loc[chosen]


def sharing_note(mixtures: pd.DataFrame) -> str:
    uses = Counter(expert for members in mixtures["members"] for expert in members)
    if len(mixtures) < 2:
        return ""
    if max(uses.values()) == 1:
        return "No two mixtures share an expert."
    return (
        f"The {len(mixtures)} mixtures share {counted(len(uses), 'expert')}, one of which is in "
        f"{max(uses.values())} of them, so the interval may be too narrow for new experts."
    )
