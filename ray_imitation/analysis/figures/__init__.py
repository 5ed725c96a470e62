"""Every figure of the report, by the name of its files. Only `drawing` imports matplotlib."""

from collections.abc import Callable

from ray_imitation.analysis.figures import curves, experts, generations, trends, weights
from ray_imitation.analysis.figures.plot import Plot
from ray_imitation.analysis.units import Units

__all__ = ["BUILDERS", "Plot", "build_plots"]

# A builder returns None where the sweep has no trials for its figure.
BUILDERS: dict[str, Callable[[Units], Plot | None]] = {
    "figure_2": weights.figure_2,
    "figure_3": weights.figure_3,
    "figure_4": trends.figure_4,
    "figure_a1": experts.figure_a1,
    "figure_c1": curves.figure_c1,
    "figure_c2": curves.figure_c2,
    "figure_d1": weights.figure_d1,
    "figure_d2": trends.figure_d2,
    "figure_d3": weights.figure_d3,
    "figure_e1": weights.figure_e1,
    "figure_e2": weights.figure_e2,
    "figure_e3": curves.figure_e3,
    "generations": generations.generations,
}


def build_plots(units: Units) -> dict[str, Plot]:
    return {name: plot for name, build in BUILDERS.items() if (plot := build(units))}
