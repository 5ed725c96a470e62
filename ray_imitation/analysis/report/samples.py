"""A few messages of some experts and their imitators."""

import pandas as pd

from ray_imitation.analysis.results.aggregate import Units
from ray_imitation.analysis.wording import number

MOST_IMITATORS = 8


def sample_messages(units: Units) -> pd.DataFrame:
    """One mixture's experts and an imitator per objective: a row each, a column per object."""
    samples, experts = units.results.samples, units.experts
    senders = units.trials[units.trials["trial"].isin(samples["speaker"])]
    senders = senders.sort_values("k", key=lambda k: k == 1, kind="stable")
    if len(senders):
        _, senders = next(iter(senders.groupby(["setting", "members"], sort=False)))
        experts = experts[experts["expert"].isin(senders["members"].iloc[0])]
    else:
        experts = experts[experts["expert_set"] == units.main_set].head(2)
    labels = {
        row.expert: f"expert {row.expert}, topsim {number(row.topsim)}"
        for row in experts.sort_values("topsim").itertuples()
    } | {
        row.trial: f"imitator, {row.condition}, seed {row.seed}"
        for row in senders.drop_duplicates("condition").head(MOST_IMITATORS).itertuples()
    }
    spoken = samples[samples["speaker"].isin(labels)].drop_duplicates(["speaker", "object"])
    table = spoken.pivot(index="speaker", columns="object", values="message")
    return table.reindex(list(labels)).dropna().rename(labels).reset_index(names="object")
