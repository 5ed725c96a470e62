"""Every figure of the report, by the name of its files."""

from dataclasses import dataclass
from pathlib import Path

from ray_imitation.analysis.units import Units

FIGURE_NAMES: tuple[str, ...] = ()


@dataclass(frozen=True)
class SavedFigure:
    title: str
    caption: str
    png: bytes


def save_figures(units: Units, folder: Path) -> dict[str, SavedFigure]:
    return {}
