"""Matching the rows and columns of tables by name, and what is worth saying of the match."""

from collections.abc import Iterable

from ray_imitation.comparison.agreement import TINY_N, Agreement
from ray_imitation.errors import InputError
from ray_imitation.tabular.names import listed, name_key

_SUMMARY_NAMES = {"total", "sum", "mean", "average", "avg", "avg."}


def spellings(names: Iterable[object], whose: str) -> dict[str, str]:
    """Each name by its key."""
    spelled: dict[str, str] = {}
    for name in names:
        if name_key(name) in spelled:
            raise InputError(f"{whose} have the name '{name}' twice (letter case is ignored).")
        spelled[name_key(name)] = str(name)
    return spelled


def cautions(names: Iterable[str], agreements: Iterable[Agreement]) -> Iterable[str]:
    if found := [name for name in names if name_key(name) in _SUMMARY_NAMES]:
        advice = "Remove or exclude it if it only sums up the others."
        yield f"{listed(found)} counts like any other row or column. {advice}"
    if any(not each.reason and each.n < TINY_N for each in agreements):
        yield f"Correlations with n below {TINY_N} are rough: one score can turn them."
