"""How the experts' measures are distributed."""

import numpy as np
import pandas as pd

from ray_imitation.analysis.figures.plot import Panel, Plot, Row, Series, category_style, plot_of
from ray_imitation.analysis.intervals import NOISE
from ray_imitation.analysis.settings import by_setting
from ray_imitation.analysis.units import Units
from ray_imitation.analysis.wording import name_of

PER_ROW = 4


def figure_a1(units: Units) -> Plot | None:
    measures = [name for name in units.measures if name != "validation_object_accuracy"]
    rows = []
    for setting, experts in by_setting(units.experts, ["population"]):
        panels = [
            _histogram(name, experts[name].dropna()) for name in measures if experts[name].count()
        ]
        rows += [
            Row(panels[start : start + PER_ROW], "" if start else str(setting), share_y=True)
            for start in range(0, len(panels), PER_ROW)
        ]
    return plot_of(
        "Figure A.1. The experts' compositionality",
        "Measured on the whole training set. An expert whose measure is undefined is left out.",
        rows,
    )


def _histogram(measure: str, values: pd.Series) -> Panel:
    low, high = values.min(), values.max()
    margin = 0 if high - low > NOISE * max(1, abs(high)) else max(0.05 * abs(high), 0.01)
    bins = int(np.ceil(np.log2(len(values)))) + 2
    counts, edges = np.histogram(values, bins, range=(low - margin, high + margin))
    bars = Series(
        "bars", (edges[1:] + edges[:-1]) / 2, counts, category_style(0), width=edges[1] - edges[0]
    )
    return Panel(f"n = {len(values)}", name_of(measure), "experts", [bars], whole_y=True)
