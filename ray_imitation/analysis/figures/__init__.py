"""The report's figures, by the name of their files."""

from collections.abc import Callable
from functools import partial
from math import inf

from ray_imitation.analysis import populations, searches
from ray_imitation.analysis.figures import curves, languages, main_claim, trends, weights
from ray_imitation.analysis.report.plot import Plot
from ray_imitation.analysis.results.aggregate import AggregatedResults

# A builder returns None where the sweep has no trials for its figure.
FIGURES: dict[str, Callable[[AggregatedResults], Plot | None]] = {
    "search": searches.search_figure,
    "rounds": populations.rounds_figure,
    "cross_play": populations.cross_play_figure,
    "teachers": populations.teachers_figure,
    "headline": main_claim.headline,
    "selection_by_epoch": main_claim.selection_by_epoch,
    "traits": main_claim.traits,
    "figure_2": partial(weights.bars, "2", "sender", (2, 3)),
    "figure_3": partial(weights.shapes, "3", "sender", (2, 3)),
    "figure_4": trends.figure_4,
    "figure_a1": languages.figure_a1,
    "figure_c1": curves.figure_c1,
    "figure_c2": partial(curves.accuracy, "C.2", "sender"),
    "figure_d1": partial(weights.bars, "D.1", "sender", (4, inf)),
    "figure_d2": trends.figure_d2,
    "figure_d3": partial(weights.shapes, "D.3", "sender", (4, inf)),
    "figure_e1": partial(weights.shapes, "E.1", "receiver", (2, inf)),
    "figure_e2": partial(weights.bars, "E.2", "receiver", (2, inf)),
    "figure_e3": partial(curves.accuracy, "E.3", "receiver"),
    "generations": languages.generations,
}
