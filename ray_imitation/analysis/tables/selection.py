"""Which experts were followed, by k and objective."""

import pandas as pd

from ray_imitation.analysis.claims.arms import supervised
from ray_imitation.analysis.report.table import Table, table_of
from ray_imitation.analysis.results.aggregate import CELL, Units
from ray_imitation.analysis.results.grouping import SUPERVISED, grouped
from ray_imitation.analysis.results.pairing import disjoint, paired, per_mixture
from ray_imitation.analysis.stats.intervals import mean_interval
from ray_imitation.analysis.tables.cells import OVER_MIXTURES, mean_of_mixtures
from ray_imitation.analysis.wording import span


def selection(units: Units) -> Table | None:
    return _by_cell(
        "Selection by k and objective",
        "Selection runs from −1 (all weight on the lowest-ranked expert) through 0 to 1 (all on "
        "the highest). Late selection is its mean over the second half of training. Top "
        "weight is the highest-ranked expert's. Rows can hold different "
        "mixtures; the table of differences compares like with like.",
        units.mixtures,
        [
            "selection",
            "late_selection",
            "top_weight",
            "entropy",
            "skew",
            "topsim_gain",
            "unmatched",
        ],
    )


def receiver_accuracy(units: Units) -> Table | None:
    return _by_cell(
        "How many languages a Receiver learns",
        "Its lowest and its mean validation accuracy over its experts.",
        units.mixtures.query("role == 'receiver'"),
        ["min_accuracy", "mean_accuracy"],
        digits=3,
    )


def selection_differences(units: Units) -> Table | None:
    rows = []
    for outer, cell in grouped(units.mixtures, ["setting", "role", "k"]):
        for inner, runs in grouped(cell[cell["condition"] != SUPERVISED], ["condition"]):
            if len(pairs := paired(runs, supervised(cell), "selection")):
                apart = mean_interval(disjoint(pairs)["y"])
                cells = {"n": len(pairs), "difference": mean_of_mixtures(pairs)}
                rows.append(outer | inner | cells | {"disjoint_n": apart.n, "disjoint": apart})
    title = "Selection under each objective minus selection under supervision"
    caption = f"On the n mixtures that have both. {OVER_MIXTURES}"
    return table_of(title, caption, rows, ["n", "difference"])


def selection_by_mixture(units: Units) -> Table | None:
    keys, statistics = [*CELL, "mixture", "rank_spread", "rank_skew"], ["selection", "top_weight"]
    rows = [
        key | {"n": seeds["selection"].count()} | {s: mean_interval(seeds[s]) for s in statistics}
        for key, seeds in grouped(units.trials.query("k > 1"), keys)
    ]
    caption = "The 95% t intervals are over n seeds, as the paper's ± is, and not over experts."
    return table_of("Selection in each mixture", caption, rows, ["rank_spread", "n", *statistics])


def _by_cell(
    title: str, caption: str, mixtures: pd.DataFrame, statistics: list[str], digits: int = 2
) -> Table | None:
    """Means over mixtures. The first statistic has an interval."""
    rows, (first, *others) = [], statistics
    for key, cell in grouped(mixtures, CELL):
        mean = mean_of_mixtures(per_mixture(cell, first))
        counts = {"n": mean.n, "seeds": span(cell["seeds"]), "trials": cell["seeds"].sum()}
        rows.append({**key, **counts, first: mean, **cell[others].mean()})
        rows[-1] |= dict(cell[others].count().add_suffix("_n"))
    return table_of(title, f"{caption} {OVER_MIXTURES}", rows, ["n", "seeds", *statistics], digits)
