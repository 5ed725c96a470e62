"""A correlation matrix as a picture."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ray_imitation.comparison.agreement import SIGNIFICANCE, starred
from ray_imitation.comparison.correlate import CorrelationMatrix

_LABELS = {"spearman": "Spearman's ρ", "pearson": "Pearson's r"}


def draw_heat_map(matrix: CorrelationMatrix, correlation: str, path: Path) -> None:
    values, p = matrix.frame(correlation).to_numpy(), matrix.frame(f"{correlation}_p").to_numpy()
    counts = matrix.frame("n").to_numpy()
    names = [name if len(name) <= 40 else f"{name[:19]}…{name[-20:]}" for name in matrix.cells]
    side = max(0.55 * len(names), 2.5) + 0.08 * max(map(len, names))
    # Users' names are not formulas, and journals refuse Type 3 fonts.
    with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
        figure = Figure(figsize=(side + 1.6, side + 0.6), layout="constrained")
        axes = figure.subplots()
        # Red against blue stays apart in the common kinds of colour blindness.
        colours = matplotlib.colormaps["RdBu"].with_extremes(bad="0.8")
        diagonal = np.eye(len(names), dtype=bool)
        image = axes.imshow(np.where(diagonal, np.nan, values), cmap=colours, vmin=-1, vmax=1)
        for row, column in np.argwhere(~diagonal):
            value = values[row, column]
            text = starred(value, p[row, column], digits=2).replace("-", "−")
            colour = "white" if abs(value) > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=9, color=colour)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
        n = f"{counts.min()} to {counts.max()}" if np.ptp(counts) else counts.max()
        axes.set_title(f"n = {n}; * p ≤ {SIGNIFICANCE}", fontsize=10)
        figure.colorbar(image, label=_LABELS[correlation], shrink=0.7)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150, bbox_inches="tight")
