"""Tables of numbers as coloured cells: correlations, or mutual information."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

_PANELS_IN_A_ROW = 4


@dataclass(frozen=True)
class Panel:
    values: pd.DataFrame
    texts: pd.DataFrame  # what is written in each cell


def draw_heat_map(
    panels: Mapping[str, Panel], label: str, limits: tuple[float, float], path: Path
) -> None:
    """`panels` go by their titles, and share one colour scale between `limits`."""
    first = next(iter(panels.values())).values
    across = min(len(panels), _PANELS_IN_A_ROW)
    down = math.ceil(len(panels) / across)
    height, width = (
        max(0.55 * len(cells), 1.5) + 0.08 * max(map(len, _shortened(names)))
        for cells, names in ((first.index, first.columns), (first.columns, first.index))
    )
    # Users' names are not formulas, and journals refuse Type 3 fonts.
    with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        size = (across * (width + 0.3) + 1.3, down * (height + 0.6))
        figure = Figure(figsize=size, layout="constrained")
        # Red against blue stays apart in the common kinds of colour blindness.
        colours = matplotlib.colormaps["RdBu" if limits[0] < 0 else "Blues"].with_extremes(
            bad="0.8"
        )
        for place, (title, panel) in enumerate(panels.items(), start=1):
            axes, values = figure.add_subplot(down, across, place), panel.values
            image = axes.imshow(
                values.to_numpy(), cmap=colours, vmin=limits[0], vmax=limits[1], aspect="auto"
            )
            for (row, column), text in np.ndenumerate(panel.texts.to_numpy()):
                colour = "white" if abs(values.iat[row, column]) > 0.55 * limits[1] else "black"
                text = text.replace("-", "−")
                axes.text(column, row, text, ha="center", va="center", fontsize=9, color=colour)
            names = _shortened(values.columns)
            axes.set_xticks(range(len(names)), names)
            if max(map(len, names)) > 3:
                for tick in axes.get_xticklabels():
                    tick.set(rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(range(len(values)), _shortened(values.index))
            axes.set_xlabel(values.columns.name or "")
            axes.set_title(title, fontsize=10)
        figure.colorbar(image, ax=figure.axes, label=label)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150, bbox_inches="tight")


def _shortened(names: pd.Index) -> list[str]:
    return [name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}" for name in map(str, names)]
