"""Languages by generation, for the studies whose experts are earlier imitators."""

from collections.abc import Iterator

import pandas as pd

from ray_imitation.analysis.settings import grouped
from ray_imitation.analysis.units import CONDITION, Units

LINEAGE = ["study", "population", "variant", "rank_by", "epochs"]
MEASURES = ["topsim", "distinct_messages"]


def lineages(units: Units) -> pd.DataFrame:
    """A row for each language of each objective's lineage. The experts are generation 0."""
    trials = units.trials.rename(columns={"imitator_topsim": "topsim"})
    senders = trials[trials["role"] == "sender"]
    parts = [
        speakers[["generation", *MEASURES]].assign(**key)
        for key, own in grouped(senders[senders["generation"] > 1], [*LINEAGE, *CONDITION])
        for speakers in _with_ancestors(own, senders, units)
        if len(speakers)
    ]
    if not parts:
        return pd.DataFrame(columns=[*LINEAGE, *CONDITION, "generation", *MEASURES])
    return pd.concat(parts, ignore_index=True).sort_values("generation", kind="stable")


def _with_ancestors(
    own: pd.DataFrame, senders: pd.DataFrame, units: Units
) -> Iterator[pd.DataFrame]:
    """Of the generations before the study's own, only those speakers count that were imitated."""
    yield own
    children = own[own["generation"] == own["generation"].min()]
    while len(children):
        names = set(children["members"].explode())
        yield units.experts[units.experts["expert"].isin(names)].assign(generation=0)
        children = senders[senders["trial"].isin(names)].drop_duplicates("trial")
        yield children
