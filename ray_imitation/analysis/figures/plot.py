"""What a figure shows, as plain data. `drawing` turns it into files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

MOST_PANELS = 24
MOST_ROWS = 8


@dataclass(frozen=True)
class Style:
    colour: str = "#000000"
    marker: str = ""
    dash: str = "-"


# Okabe and Ito's colours. Markers and dashes repeat the difference for print in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX*"
_DASHES = ("-", "--", "-.", ":")
# From light to dark, so that the order survives both grey print and colour blindness.
_RAMP = np.array([(230, 171, 50), (110, 160, 120), (40, 115, 165), (10, 35, 90)])
GUIDE = Style("#666666", dash=":")


def category_style(index: int) -> Style:
    return Style(_COLOURS[index % 7], _MARKERS[index % 8], _DASHES[index % 4])


def rank_style(rank: int, k: int) -> Style:
    position = rank / (k - 1) if k > 1 else 1
    stops = np.linspace(0, 1, len(_RAMP))
    colour = "".join(f"{round(np.interp(position, stops, channel)):02x}" for channel in _RAMP.T)
    return Style(f"#{colour}", dash=_DASHES[(k - 1 - rank) % 4] if k <= 5 else "-")


@dataclass(frozen=True)
class Series:
    kind: Literal["bars", "dots", "points", "line", "curve"]  # a line has markers; a curve has none
    x: ArrayLike
    y: ArrayLike
    style: Style = Style()
    label: str = ""
    deviation: ArrayLike | None = None
    width: float = 0.8  # of bars


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    categories: Sequence[str] = ()  # at x = 0, 1, ...
    guides: Sequence[tuple[float, Style]] = ()  # horizontal lines
    y_limits: tuple[float | None, float | None] = (None, None)
    whole_x: bool = False
    whole_y: bool = False


@dataclass(frozen=True)
class Row:
    """Panels side by side. Their labelled series make one legend at the right."""

    panels: Sequence[Panel]
    heading: str = ""
    legend_title: str = ""
    share_y: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    rows: Sequence[Row] = field(default_factory=tuple)


def plot_of(title: str, caption: str, rows: Sequence[Row]) -> Plot | None:
    """None if there is nothing to show. Rows past a page's worth are left to the tables."""
    rows = [row for row in rows if any(_has_data(panel) for panel in row.panels)]
    if not rows:
        return None
    fitting = min(MOST_ROWS, max(1, MOST_PANELS // max(len(row.panels) for row in rows)))
    if len(rows) > fitting:
        caption += (
            f" The first {fitting} of {len(rows)} rows are drawn; the tables have every setting."
        )
    return Plot(title, caption, rows[:fitting])


def _has_data(panel: Panel) -> bool:
    return any(
        np.isfinite(np.asarray(series.x, dtype=float) + np.asarray(series.y, dtype=float)).any()
        for series in panel.series
    )
