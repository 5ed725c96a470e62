"""Why an expert wins, and what language its imitator ends with."""

from collections.abc import Iterator

import pandas as pd

from ray_imitation.analysis.report.table import Cells, Table, table_of
from ray_imitation.analysis.results.aggregate import (
    CELL,
    AggregatedResults,
    attractiveness,
    traits_of,
)
from ray_imitation.analysis.results.pairing import gaps, per_mixture
from ray_imitation.analysis.tables.cells import OVER_MIXTURES
from ray_imitation.stats.mixed_model import mean_over, slope_over

ATTRACTIVENESS = (
    "An expert's attractiveness is a Sender's last weight on it, as a multiple of an equal weight, "
    "less 1."
)


def traits(data: AggregatedResults) -> Table | None:
    rows, values = [], traits_of(data)
    for key, runs in sender_cells(data):
        mixtures = per_mixture(runs, "selection")
        own = values[values.index.isin(mixtures["members"].explode())]
        standard = own / own.std()
        mixtures["topsim"] = gaps(mixtures, standard["topsim"])
        for name in standard:
            mixtures["trait"] = gaps(mixtures, standard[name])
            if (alone := slope_over(mixtures, ["trait"], constant=False)).n >= 3:
                given = slope_over(mixtures, ["topsim", "trait"], constant=False)
                reverse = slope_over(mixtures, ["trait", "topsim"], constant=False)
                slopes = {"alone": alone, "given_topsim": given, "topsim_given_it": reverse}
                rows.append(key | {"measure": name, "n": alone.n} | slopes)
    return table_of(
        "Why an expert wins",
        f"{ATTRACTIVENESS} The slopes say how much it grows when the expert leads its mixture by "
        "one standard deviation of a measure: alone, with topsim held constant, and for topsim "
        f"with that measure held constant. {OVER_MIXTURES} With so many slopes, some will exclude "
        "0 by chance.",
        rows,
        ["n", "alone", "given_topsim", "topsim_given_it"],
    )


def by_expert(data: AggregatedResults) -> Table | None:
    rows = [
        key | row
        for key, runs in sender_cells(data)
        for row in attractiveness(data, runs).reset_index().to_dict("records")
    ]
    caption = f"{ATTRACTIVENESS} The CSV file has its lead over its mixtures in every measure."
    shown = ["expert", "attractiveness", "lead_topsim"]
    return table_of("Each expert's attractiveness", caption, rows, shown, 3)


def imitators_topsim(data: AggregatedResults) -> Table | None:
    rows, means = [], ["imitator_topsim", "experts_topsim", "lowest_topsim", "copied"]
    senders = data.trials.query("role == 'sender'").dropna(subset=means)
    for key, runs in data.groups(senders.eval("lead = imitator_topsim - experts_topsim"), CELL):
        lead, below = (
            mean_over(per_mixture(runs, "lead")),
            runs.eval("imitator_topsim < lowest_topsim"),
        )
        counts = {"n": lead.n, "runs": len(runs), "runs_below_lowest": below.sum()}
        rows.append(
            {**key, **counts, **runs.groupby("members")[means].mean().mean(), "difference": lead}
        )
    return table_of(
        "The imitator's own topsim, beside its experts'",
        "The difference is from the experts' mean. Copied is the share of objects whose message is "
        f"exactly some expert's. {OVER_MIXTURES}",
        rows,
        ["n", *means[:2], "difference", "runs", "runs_below_lowest", "copied"],
        digits=3,
    )


def sender_cells(data: AggregatedResults) -> Iterator[tuple[Cells, pd.DataFrame]]:
    """Those with at least three mixtures of the sweep's own experts."""
    senders = data.trials.query("role == 'sender' and generation == 1").dropna(subset="selection")
    for key, runs in data.groups(senders, ["setting", "k", "condition"]):
        if runs["members"].nunique() >= 3:
            yield key, runs
