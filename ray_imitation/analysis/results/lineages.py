"""Languages by generation, for the studies whose experts are earlier imitators."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.results.grouping import grouped

LINEAGE = ["study", "setting", "condition"]
MEASURES = ["topsim", "distinct_messages"]


def lineages(units: Units) -> pd.DataFrame:
    """A row for each language of each objective's lineage. The experts are generation 0."""
    trials = units.trials.rename(columns={"imitator_topsim": "topsim"})
    senders = trials[trials["role"] == "sender"]
    senders = senders.assign(setting=[replace(s, generation=None) for s in senders["setting"]])
    rows = [
        key | language
        for key, own in grouped(senders[senders["generation"] > 1], LINEAGE)
        for speakers in _with_ancestors(own, senders, units)
        for language in speakers[["generation", *MEASURES]].to_dict("records")
    ]
    languages = pd.DataFrame(rows, columns=[*LINEAGE, "generation", *MEASURES])
    return languages.sort_values("generation", kind="stable")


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
