"""`exclude`: points of the grid that are not to be run, named by the columns of the tables."""

from collections.abc import Mapping, Sequence

from ray_imitation.errors import InputError, suggestion
from ray_imitation.spec.trials import Scalar


class Exclusions:
    def __init__(self, entries: Sequence[Mapping[str, Sequence[Scalar]]]) -> None:
        self._entries = entries
        self._used: set[int] = set()
        self._columns: dict[str, None] = {}

    def matches(self, columns: Mapping[str, object]) -> bool:
        if not self._entries:
            return False
        self._columns |= dict.fromkeys(columns)
        matching = {
            at
            for at, entry in enumerate(self._entries)
            if all(name in columns and columns[name] in values for name, values in entry.items())
        }
        self._used |= matching
        return bool(matching)

    def review(self) -> list[str]:
        """Once the whole grid has been offered: refuse unknown columns, and name idle entries."""
        for name in (name for entry in self._entries for name in entry):
            if name not in self._columns:
                known = suggestion(name, self._columns)
                raise InputError(f"exclude.{name}: no trial has such a setting. {known}")
        return [
            f"exclude: entry {at + 1} ({', '.join(entry)}) matches no trial."
            for at, entry in enumerate(self._entries)
            if at not in self._used
        ]
