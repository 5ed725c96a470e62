"""Draw a plot as PDF and PNG. This is the only module that imports matplotlib."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ray_imitation.analysis.figures.plot import Panel, Plot, Row, Series, Style

# Inches. Fixed margins draw in half the time that matplotlib's layout engines take.
WIDTH = 7.0
PANEL_HEIGHT = 1.45
LEFT, GAP, SHARED_GAP, RIGHT = 0.62, 0.66, 0.2, 0.12
LINE = 0.14
CHARACTER = 0.066
LEGEND_CHARACTERS = 24
# A shorter axis would make 0.9999 look far from 1, with labels too long for the margin.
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
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
}


def save_plot(plot: Plot, stem: Path) -> None:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes; the tables have it right.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw(plot)
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})
        figure.savefig(f"{stem}.png", dpi=200)


def draw(plot: Plot) -> Figure:
    legend = max(_legend_width(row) for row in plot.rows)
    widths = [_panel_width(row, legend) for row in plot.rows]
    margins = [_margins(row, width) for row, width in zip(plot.rows, widths, strict=True)]
    height = sum(above + PANEL_HEIGHT + below for above, below in margins)
    figure = Figure(figsize=(WIDTH, height))
    top = height
    for row, width, (above, below) in zip(plot.rows, widths, margins, strict=True):
        if row.heading:
            heading = _wrapped(row.heading, WIDTH * 0.85)
            figure.text(0.01, (top - 0.06) / height, heading, va="top", weight="bold")
        bottom = top - above - PANEL_HEIGHT
        axes: list[Axes] = []
        handles: dict[tuple[str, Style], Any] = {}
        for index, panel in enumerate(row.panels):
            left = LEFT + index * (width + (SHARED_GAP if row.share_y else GAP))
            box = (left / WIDTH, bottom / height, width / WIDTH, PANEL_HEIGHT / height)
            axes.append(figure.add_axes(box, sharey=axes[0] if axes and row.share_y else None))
            handles |= _draw_panel(axes[-1], panel, width)
        for index, (each, panel) in enumerate(zip(axes, row.panels, strict=True)):
            # Limits come last, so that a shared axis has seen every panel's data.
            low, high = each.set_ylim(*panel.y_limits)
            if (margin := (LEAST_Y_SPAN - (high - low)) / 2) > 0:
                each.set_ylim(low - margin, high + margin)
            if index and row.share_y:
                each.set_ylabel("")
                each.tick_params(labelleft=False)
        if handles:
            axes[-1].legend(
                list(handles.values()),
                [_legend_text(label) for label, _ in handles],
                title=_legend_text(row.legend_title),
                loc="upper left",
                bbox_to_anchor=(1, 1.08),
                alignment="left",
                labelspacing=0.3,
            )
        top = bottom - below
    return figure


def _draw_panel(axes: Axes, panel: Panel, width: float) -> dict[tuple[str, Style], Any]:
    handles = {(series.label, series.style): _draw_series(axes, series) for series in panel.series}
    for level, style in panel.guides:
        axes.axhline(level, color=style.colour, linestyle=":", linewidth=0.9)
    axes.set_title(_wrapped(panel.title, width), y=1)
    axes.set_xlabel(_wrapped(panel.x_label, width + SHARED_GAP))
    axes.set_ylabel(textwrap.shorten(panel.y_label, 28, placeholder="…"))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=panel.whole_y))
    if not panel.categories:
        ticks = max(3, min(7, int(width / 0.38)))
        axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=panel.whole_x))
    else:
        slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        labels = [textwrap.fill(name, LEGEND_CHARACTERS) for name in panel.categories]
        axes.set_xticks(range(len(labels)), labels, **(slanted if _slant(panel, width) else {}))
        axes.set_xlim(-0.5, len(labels) - 0.5)
    return {key: handle for key, handle in handles.items() if key[0]}


def _draw_series(axes: Axes, series: Series) -> Any:
    # Rounded, or an axis would stretch to show differences of 1e-17.
    x, y = np.asarray(series.x, float), np.asarray(series.y, float).round(12)
    style = series.style
    deviation = np.zeros_like(y) if series.deviation is None else np.nan_to_num(series.deviation)
    if series.kind == "curve":
        if deviation.any():
            axes.fill_between(x, y - deviation, y + deviation, color=style.colour, alpha=0.2, lw=0)
        return axes.plot(x, y, color=style.colour, linestyle=style.dash)[0]
    if deviation.any():
        # On bars, a white edge keeps the line visible over the darkest.
        strokes = (
            [("white", 2.0), ("black", 0.8)] if series.kind == "bars" else [(style.colour, 0.8)]
        )
        for colour, width in strokes:
            axes.vlines(x, y - deviation, y + deviation, color=colour, linewidth=width, zorder=1.5)
    if series.kind == "bars":
        return axes.bar(x, y, series.width, color=style.colour, edgecolor="white", linewidth=0.3)
    if series.kind == "dots":
        return axes.plot(x, y, "o", markersize=2.6, mfc="white", mec="black", mew=0.5)[0]
    dash = style.dash if series.kind == "line" else "none"
    return axes.plot(x, y, color=style.colour, marker=style.marker, linestyle=dash)[0]


def _wrapped(text: str, width: float) -> str:
    return "\n".join(
        textwrap.fill(line, max(8, int(width / CHARACTER))) for line in text.split("\n")
    )


def _legend_text(text: str) -> str:
    return textwrap.fill(text, LEGEND_CHARACTERS, max_lines=3, placeholder="…")


def _legend_width(row: Row) -> float:
    labels = [series.label for panel in row.panels for series in panel.series if series.label]
    if not labels:
        return 0
    longest = min(LEGEND_CHARACTERS, max(map(len, labels)))
    return max(
        0.38 + CHARACTER * longest, 0.1 + CHARACTER * min(LEGEND_CHARACTERS, len(row.legend_title))
    )


def _panel_width(row: Row, legend: float) -> float:
    gaps = (len(row.panels) - 1) * (SHARED_GAP if row.share_y else GAP)
    return (WIDTH - LEFT - RIGHT - legend - gaps) / len(row.panels)


def _slant(panel: Panel, width: float) -> float:
    """The height that slanted category names take, or 0 if they fit upright."""
    longest = CHARACTER * min(LEGEND_CHARACTERS, max(map(len, panel.categories), default=0))
    return 0.65 * longest if longest * len(panel.categories) > width else 0


def _margins(row: Row, width: float) -> tuple[float, float]:
    """The space above and below a row's panels."""

    def lines(text: str, room: float) -> int:
        return len(_wrapped(text, room).splitlines())

    above = lines(row.heading, WIDTH * 0.85) + max(
        lines(panel.title, width) for panel in row.panels
    )
    below = max(
        _slant(panel, width)
        + LINE * lines(panel.x_label, width + SHARED_GAP)
        + LINE * max((len(name) // LEGEND_CHARACTERS for name in panel.categories), default=0)
        for panel in row.panels
    )
    entries = {series.label for panel in row.panels for series in panel.series if series.label}
    legend = LINE * sum(
        len(_legend_text(text).splitlines()) for text in (*entries, row.legend_title)
    )
    return 0.2 + LINE * above, max(0.3 + below, legend + 0.1 - PANEL_HEIGHT)
