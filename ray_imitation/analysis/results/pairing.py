"""A value for each mixture, or for a difference within it, as `stats.mixed_model` takes them."""

from collections import Counter

import pandas as pd

from ray_imitation.analysis.results.statistics import STATISTICS

_ABOUT_MIXTURE = ["members", "ranks", "rank_spread", "rank_skew"]


def per_mixture(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The mean over seeds, and then over the conditions in `rows`."""
    rows = rows.dropna(subset=metric)
    means = rows.groupby(["members", "condition"], sort=False)[metric].mean()
    mixtures = rows.drop_duplicates("members").filter(_ABOUT_MIXTURE).reset_index(drop=True)
    directed = any(each.directed for each in STATISTICS if each.name == metric)
    loadings = [
        {
            name: (rank if directed else 1) / len(ranks)
            for name, rank in zip(members, ranks, strict=True)
        }
        for members, ranks in zip(mixtures["members"], mixtures["ranks"], strict=True)
    ]
    return mixtures.assign(y=means.groupby("members", sort=False).mean().array, loadings=loadings)


def paired(of: pd.DataFrame, minus: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The mixtures that have `metric` on both sides, with the sides in `of` and `minus`."""
    of, minus = of.dropna(subset=metric), minus.dropna(subset=metric)
    first = per_mixture(balanced(of[of["members"].isin(minus["members"])]), metric)
    second = per_mixture(balanced(minus[minus["members"].isin(first["members"])]), metric)
    pairs = first.assign(of=first["y"]).join(
        second.set_index("members")["y"].rename("minus"), "members"
    )
    return pairs.assign(y=pairs["of"] - pairs["minus"]).dropna(subset="y")


def paired_by_ends(of: pd.DataFrame, minus: pd.DataFrame) -> pd.DataFrame:
    """For each lowest and highest expert, the mean of one side's mixtures minus the other's."""
    both = pd.concat([of.assign(sign=1), minus.assign(sign=-1)], ignore_index=True)
    ends = both["members"].map(ends_of)
    rows = []
    for _, alike in both.groupby(ends, sort=False):
        if alike["sign"].nunique() == 2:
            factors = alike["sign"] / alike.groupby("sign")["sign"].transform("size")
            loadings = factors @ pd.DataFrame(list(alike["loadings"]), alike.index).fillna(0)
            rows.append((tuple(loadings.index), loadings.to_dict(), factors @ alike["y"]))
    return pd.DataFrame(rows, columns=["members", "loadings", "y"])


def ends_of(members: tuple[str, ...]) -> tuple[str, str]:
    return members[0], members[-1]


def balanced(rows: pd.DataFrame) -> pd.DataFrame:
    """The conditions that every mixture has, or else the one that most have.

    A trend over mixtures would otherwise partly be one over λ, where only some have λ = 0.
    """
    if rows.empty:
        return rows
    coverage = rows.groupby("condition", sort=False)["members"].nunique()
    shared = coverage.index[coverage == rows["members"].nunique()]
    return rows[rows["condition"].isin(shared if len(shared) else [coverage.idxmax()])]


def disjoint(mixtures: pd.DataFrame) -> pd.DataFrame:
    """Mixtures with no expert in common, taken by name, never by their results."""
    used: set[str] = set()
    chosen = []
    for index, members in mixtures["members"].sort_values().items():
        if used.isdisjoint(members):
            used.update(members)
            chosen.append(index)
    return mixtures.loc[chosen]


def why_not_learned(*sides: pd.DataFrame) -> str:
    """Imitators that only guess say nothing about their experts."""
    for runs in sides:
        # With two symbols, twice chance is out of reach; half way from chance to 1 stands in.
        bar = (2 * runs["chance"]).clip(upper=(1 + runs["chance"]) / 2)
        if (runs["max_accuracy"] - bar).mean() <= 0:
            return "the imitators did not get above twice chance"
    return ""


def sharing_note(mixtures: pd.DataFrame) -> str:
    uses = Counter(expert for members in mixtures["members"] for expert in members)
    if len(mixtures) < 2:
        return ""
    if max(uses.values()) == 1:
        return "No two mixtures share an expert."
    if mixtures["members"].map(ends_of).nunique() == 1:
        return "Every mixture holds the same two extreme experts, so this tests only that one pair."
    return (
        f"The mixtures share {len(uses)} experts, one of which is in {max(uses.values())} of them."
    )
