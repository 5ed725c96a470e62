"""Which experts were followed, by k and objective."""

from ray_imitation.analysis.intervals import mean_interval
from ray_imitation.analysis.pairing import disjoint, paired
from ray_imitation.analysis.settings import MIXTURE_SETTING, grouped
from ray_imitation.analysis.tables.table import Rows, Table, estimate_columns, mean_cells
from ray_imitation.analysis.units import CONDITION, Units, sv_runs
from ray_imitation.analysis.wording import number, span, with_interval

_CELL = [*MIXTURE_SETTING, "role", "k", *CONDITION]
_OVER_MIXTURES = (
    "Seeds are averaged first; the 95% intervals are over the n mixtures. Mixtures may share "
    "experts, and the intervals do not allow for that."
)


def selection(units: Units) -> Table | None:
    rows = Rows(units)
    for key, mixtures in grouped(units.mixtures, _CELL):
        numbers, text = mean_cells("selection", mixtures["selection"], "selection")
        means = mixtures[["top_weight", "entropy", "skew", "topsim_gain", "unmatched"]].mean()
        n = mixtures["selection"].count()
        rows.add(
            key,
            {"n": n, "trials": mixtures["seeds"].sum(), **numbers, **means}
            | {"skew_n": mixtures["skew"].count()},
            {
                "n": str(n),
                "seeds": span(mixtures["seeds"]),
                **text,
                "top weight": number(means["top_weight"]),
                "entropy": number(means["entropy"]),
                "skew": number(means["skew"]),
                "topsim gain": number(means["topsim_gain"], 3),
                "unmatched": number(means["unmatched"]),
            },
        )
    return rows.table(
        "Selection by k and objective",
        "Selection runs from −1 (all weight on the lowest-ranked expert) through 0 to 1 (all on "
        "the highest). Top weight is the highest-ranked expert's. Entropy is in bits. "
        f"{_OVER_MIXTURES} Rows can hold different mixtures; the table of differences compares "
        "like with like.",
    )


def selection_differences(units: Units) -> Table | None:
    rows = Rows(units)
    for outer, cell in grouped(units.mixtures, [*MIXTURE_SETTING, "role", "k"]):
        for inner, runs in grouped(cell[cell["condition"] != "SV"], CONDITION):
            pairs = paired(runs, sv_runs(cell), "selection")
            if pairs.empty:
                continue
            numbers, text = mean_cells("difference", pairs["difference"], "minus SV")
            apart = mean_interval(disjoint(pairs)["difference"])
            rows.add(
                outer | inner,
                {"n": len(pairs), **numbers, "disjoint_n": apart.n}
                | estimate_columns("disjoint", apart),
                {"n": str(len(pairs)), **text}
                | {"n disjoint": str(apart.n), "disjoint only": with_interval(apart)},
            )
    return rows.table(
        "Selection under each objective minus selection under supervision",
        f"On the mixtures that have both. {_OVER_MIXTURES} The last column keeps only mixtures "
        "with no expert in common, and has a t interval.",
    )


def selection_by_mixture(units: Units) -> Table | None:
    rows = Rows(units)
    trials = units.trials[units.trials["k"] > 1]
    selections, weights = trials["selection"].to_numpy(), trials["top_weight"].to_numpy()
    groups = trials.groupby([*_CELL, "mixture"], sort=False, dropna=False).ngroup().to_numpy()
    positions: dict[int, list[int]] = {}
    for position, group in enumerate(groups):
        positions.setdefault(group, []).append(position)
    # `units.mixtures` has these groups in this order. Slicing a frame per mixture would be slow.
    for mixture, seeds in zip(units.mixtures.to_dict("records"), positions.values(), strict=True):
        estimate, weight = mean_interval(selections[seeds]), mean_interval(weights[seeds])
        rows.add(
            {name: mixture[name] for name in (*_CELL, "mixture")},
            {
                "n": estimate.n,
                "rank_spread": mixture["rank_spread"],
                "rank_skew": mixture["rank_skew"],
            }
            | estimate_columns("selection", estimate)
            | estimate_columns("top_weight", weight),
            {
                "spread": number(mixture["rank_spread"], 3),
                "seeds": str(estimate.n),
                "selection": with_interval(estimate),
                "top weight": with_interval(weight),
            },
        )
    return rows.table(
        "Selection in each mixture",
        "The 95% t intervals are over imitator seeds, as the paper's ± is. They say nothing about "
        "other experts.",
    )


def receiver_accuracy(units: Units) -> Table | None:
    rows = Rows(units)
    for key, mixtures in grouped(units.mixtures[units.mixtures["role"] == "receiver"], _CELL):
        numbers, text = mean_cells("min_accuracy", mixtures["min_accuracy"], "lowest accuracy", 3)
        n, mean = mixtures["min_accuracy"].count(), mixtures["mean_accuracy"].mean()
        rows.add(
            key,
            {"n": n, **numbers, "mean_accuracy": mean},
            {
                "n": str(n),
                "seeds": span(mixtures["seeds"]),
                **text,
                "mean accuracy": number(mean, 3),
            },
        )
    return rows.table(
        "How many languages a Receiver learns",
        f"Its lowest and its mean validation accuracy over its experts. {_OVER_MIXTURES}",
    )
