"""Matching the rows and columns of tables by name."""

from collections.abc import Iterable

from ray_imitation.errors import InputError
from ray_imitation.tabular.names import listed, name_key

_SUMMARY_NAMES = {"total", "sum", "mean", "average", "avg", "avg."}


def positions_by_name(names: Iterable[object], whose: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for at, name in enumerate(names):
        if positions.setdefault(name_key(name), at) != at:
            raise InputError(f"{whose} have the name '{name}' twice (letter case is ignored).")
    return positions


def summary_notices(names: Iterable[str]) -> list[str]:
    found = [name for name in names if name_key(name) in _SUMMARY_NAMES]
    advice = "Remove or exclude it if it only sums up the others."
    return [f"{listed(found)} counts like any other row or column. {advice}"] if found else []
