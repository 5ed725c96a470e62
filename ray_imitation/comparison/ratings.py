"""Mean ratings per system and criterion, and raters who look careless."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ray_imitation.comparison.agreement import agreement
from ray_imitation.errors import InputError, suggestion
from ray_imitation.metrics.reading import listed, name_key

_RATINGS_TO_JUDGE_RANGE = 8
_RATINGS_TO_JUDGE_AGREEMENT = 20
_NO_AGREEMENT, _CLEAR_AGREEMENT = 0.1, 0.5


@dataclass(frozen=True)
class RatingSummary:
    """`means` and `counts` are systems × criteria; `flags` gives each flagged rater's reason."""

    means: pd.DataFrame
    counts: pd.DataFrame
    flags: dict[str, str]
    notices: tuple[str, ...]


def summarize_ratings(ratings: pd.DataFrame, exclude: Sequence[str] = ()) -> RatingSummary:
    """A flagged rater stays in the means; only `exclude` takes one out."""
    raters = {name_key(rater): rater for rater in ratings.rater.unique()}
    for name in exclude:
        if name_key(name) not in raters:
            raise InputError(f"There is no rater '{name}'. {suggestion(name, raters.values())}")
    kept = ratings[~ratings.rater.isin([raters[name_key(name)] for name in exclude])]
    rated = kept.dropna(subset="score")
    if rated.empty:
        raise InputError("No rating is left once these raters are excluded.")
    notices = [
        f"{path}: left out, ratings without a score, on lines {listed(rows.line.unique())}."
        for path, rows in kept[kept.score.isna()].groupby("path")
    ]
    cells = rated.groupby(["system", "criterion"]).score
    named = rated[rated.rater != ""]
    layout = {"index": ratings.system.unique(), "columns": ratings.criterion.unique()}
    return RatingSummary(
        means=cells.mean().unstack().reindex(**layout),
        counts=cells.size().unstack().reindex(**layout).fillna(0).astype(int),
        flags=_out_of_step(named) | _narrow(named),
        notices=tuple(notices),
    )


def _narrow(ratings: pd.DataFrame) -> dict[str, str]:
    """Raters who keep to one score, or to two neighbouring ones while others do not."""
    used = ratings.groupby("rater", sort=False).score.agg(["min", "max", "size"])
    span = used["max"] - used["min"]
    narrow = (span == 0) | ((span <= 1) & (span.max() > 1))
    flagged = used[narrow & (used["size"] >= _RATINGS_TO_JUDGE_RANGE)]
    return {
        rater: f"used only {low:g}{f' and {high:g}' if high > low else ''} in {count} ratings"
        for rater, low, high, count in flagged.itertuples()
    }


def _out_of_step(ratings: pd.DataFrame) -> dict[str, str]:
    """Raters who do not follow the others' means, where the typical rater does."""
    # By system and not by item, since an item may have only one rater.
    everyone = ratings.groupby(["system", "criterion"]).score
    own = ratings.groupby(["system", "criterion", "rater"]).score
    others = (everyone.transform("sum") - own.transform("sum")) / (
        everyone.transform("size") - own.transform("size")
    )
    found = {
        rater: agreement(rows.score, rows.others)
        for rater, rows in ratings.assign(others=others).groupby("rater", sort=False)
        if len(rows) >= _RATINGS_TO_JUDGE_AGREEMENT
    }
    typical = pd.Series([each.spearman for each in found.values()], dtype=float).dropna().median()
    return {
        rater: f"does not follow the others (ρ = {each.spearman:.2f}; typically {typical:.2f})"
        for rater, each in found.items()
        if each.spearman <= _NO_AGREEMENT and typical >= _CLEAR_AGREEMENT
    }
