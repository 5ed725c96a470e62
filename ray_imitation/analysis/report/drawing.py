"""Draw a plot. This is the only module of the analysis that imports matplotlib."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ray_imitation.analysis.report.plot import Panel, Plot, Series, Strip

# Inches: a column and the whole line of a two-column paper in the ACL's style.
COLUMN_WIDTH, LINE_WIDTH, STRIP_HEIGHT = 3.03, 6.3, 2.4
CHARACTERS_PER_INCH = 13
# A shorter axis would make 0.9999 look far from 1.
LEAST_Y_SPAN = 0.1

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a user's `$` is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 7.5,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
}


def save_plot(plot: Plot, stem: Path) -> None:
    with _styled():
        figure = draw(plot)
        figure.savefig(f"{stem}.png", dpi=200)
        figure.set_layout_engine("none")  # or the PDF would be laid out again
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def draw(plot: Plot) -> Figure:
    narrow = all(len(row.panels) == 1 and len(row.panels[0].categories) <= 4 for row in plot.rows)
    width = COLUMN_WIDTH if narrow else LINE_WIDTH
    with _styled():
        figure = Figure(figsize=(width, STRIP_HEIGHT * len(plot.rows)), layout="constrained")
        for strip, (area,) in zip(
            plot.rows, figure.subfigures(len(plot.rows), squeeze=False), strict=True
        ):
            _draw_strip(area, strip, width)
    return figure


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes; the tables have it right.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _draw_strip(area: SubFigure, strip: Strip, width: float) -> None:
    if strip.heading:
        area.suptitle(_wrapped(strip.heading, width), x=0.01, ha="left", weight="bold", size=8)
    (row,) = area.subplots(1, len(strip.panels), sharey=strip.share_y, squeeze=False)
    handles: dict[str, Any] = {}
    for axes, panel in zip(row, strip.panels, strict=True):
        handles |= {series.label: _draw_series(axes, series) for series in panel.series}
        _label(axes, panel, 0.85 * width / len(row))
    if matrices := [label for label, drawn in handles.items() if isinstance(drawn, QuadMesh)]:
        area.colorbar(handles[matrices[0]], ax=row, label=matrices[0])
        for axes in row:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        return
    for axes, panel in zip(row, strip.panels, strict=True):
        # Limits come last, so that a shared axis has seen every panel's data.
        low, high = axes.set_ylim(*panel.y_limits)
        if (margin := (LEAST_Y_SPAN - (high - low)) / 2) > 0:
            axes.set_ylim(low - margin, high + margin)
        if strip.share_y:
            axes.label_outer()
    handles.pop("", None)
    if handles:
        labels, title = (
            [_wrapped(label, 1.8) for label in handles],
            _wrapped(strip.legend_title, 1.8),
        )
        if width == COLUMN_WIDTH:
            columns = max(1, 40 // (7 + max(map(len, labels))))
            below: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
            area.legend(handles.values(), labels, title=title, **below)
        else:
            row[-1].legend(
                handles.values(), labels, title=title, loc="upper left", bbox_to_anchor=(1, 1)
            )


def _label(axes: Axes, panel: Panel, width: float) -> None:
    for level, style in panel.guides:
        axes.axhline(level, color=style.colour, linestyle=":", linewidth=0.9)
    axes.set_title(_wrapped(panel.title, width), y=1)
    axes.set(xlabel=_wrapped(panel.x_label, width), ylabel=_wrapped(panel.y_label, 1.8))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=3))
    axes.xaxis.set_major_locator(
        MaxNLocator(max(3, int(2 * width)), steps=[1, 2, 5, 10], integer=True, min_n_ticks=3)
    )
    if names := [_wrapped(name, 1.8) for name in panel.categories]:
        crowded = max(map(len, names)) * len(names) > CHARACTERS_PER_INCH * width
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(names)), names, **(slant if crowded else {}))
        axes.set_xlim(-0.5, len(names) - 0.5)


def _draw_series(axes: Axes, series: Series) -> Any:
    # Rounded, or an axis would stretch to show differences of 1e-17.
    x, y, style = np.asarray(series.x, float), np.asarray(series.y, float).round(12), series.style
    if series.bounds is not None:
        low, high = np.asarray(series.bounds, float)
        if series.kind == "curve":
            axes.fill_between(x, low, high, color=style.colour, alpha=0.2, linewidth=0)
        else:
            colour = "#888888" if series.kind == "bars" else style.colour
            axes.vlines(x, low, high, color=colour, linewidth=1, zorder=1.5)
    if series.kind == "cells":
        (columns, across), (rows, up) = (_cell_edges(each) for each in (x, y))
        shades = np.full((len(rows) - 1, len(columns) - 1), np.nan)
        shades[up, across] = series.shades
        return axes.pcolormesh(columns, rows, shades, vmin=0, vmax=1, cmap="cividis")
    if series.kind == "bars":
        return axes.bar(x, y, series.width, color=style.colour, edgecolor="white", linewidth=0.3)
    if series.kind == "dots":
        return axes.plot(x, y, "o", markersize=2.6, mfc="white", mec="black", mew=0.5)[0]
    marker = "" if series.kind == "curve" else style.marker
    dash = "none" if series.kind == "points" else style.dash
    return axes.plot(x, y, color=style.colour, marker=marker, linestyle=dash)[0]


def _cell_edges(places: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The edges around whole numbers, and each one's cell."""
    return np.arange(places.min() - 0.5, places.max() + 1), (places - places.min()).astype(np.int64)


def _wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, int(CHARACTERS_PER_INCH * inches) + 4, max_lines=3, placeholder="…")
