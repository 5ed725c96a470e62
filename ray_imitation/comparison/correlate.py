"""The correlations between all columns of tables joined by row name."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from ray_imitation.comparison.agreement import Agreement, agreement, caution
from ray_imitation.comparison.scores import spellings
from ray_imitation.errors import InputError, suggestion
from ray_imitation.metrics.reading import listed, name_key

MAX_COLUMNS = 50


@dataclass(frozen=True)
class CorrelationMatrix:
    rows: tuple[str, ...]
    cells: dict[str, dict[str, Agreement]]
    unmatched: dict[str, tuple[str, ...]]
    notices: tuple[str, ...]

    def frame(self, field: str) -> pd.DataFrame:
        """One field of Agreement, for every two columns."""
        values = [[getattr(cell, field) for cell in row.values()] for row in self.cells.values()]
        return pd.DataFrame(values, index=list(self.cells), columns=list(self.cells))


def correlate_tables(
    tables: Mapping[str, pd.DataFrame], exclude: Sequence[str] = ()
) -> CorrelationMatrix:
    """Over the rows that every table has. A column name that repeats gets its table's label."""
    own_rows = {label: spellings(t.index, f"The rows of {label}") for label, t in tables.items()}
    names = ChainMap(*own_rows.values())
    for name in exclude:
        if name_key(name) not in names:
            raise InputError(f"No table has a row '{name}'. {suggestion(name, names.values())}")
    wanted = names.keys() - set(map(name_key, exclude))
    first, *others = own_rows.values()
    shared = [key for key in first if key in wanted and all(key in other for other in others)]
    unmatched = {
        label: tuple(names[key] for key in names if key in wanted and key not in own)
        for label, own in own_rows.items()
    }
    notices = [
        f"Left out, rows missing from {label}: {listed(missing)}."
        for label, missing in unmatched.items()
        if missing
    ]
    if len(shared) < 3:
        cause = f"A correlation needs 3 rows, and the tables share {len(shared)}."
        raise InputError(" ".join([cause, *notices]))
    uses = Counter(name_key(column) for table in tables.values() for column in table.columns)
    if not 2 <= uses.total() <= MAX_COLUMNS:
        raise InputError(f"The tables have {uses.total()} column(s); give 2 to {MAX_COLUMNS}.")
    columns = {}
    for label, table in tables.items():
        for column, scores in table.rename(index=name_key).loc[shared].items():
            name = f"{label}: {column}" if uses[name_key(column)] > 1 else str(column)
            columns[name] = scores.to_numpy(dtype=float)
    cells: dict[str, dict[str, Agreement]] = {name: {} for name in columns}
    for one, other in combinations_with_replacement(columns, 2):
        cells[one][other] = cells[other][one] = agreement(columns[one], columns[other])
    rows = tuple(names[key] for key in shared)
    for name, scores in columns.items():
        if gaps := [rows[at] for at in np.flatnonzero(np.isnan(scores))]:
            notices.append(f"'{name}' has no score for {listed(gaps)}, so its n is smaller.")
        if reason := cells[name][name].reason:
            notices.append(f"'{name}' has no correlations: {reason}.")
    notices += caution(cell for row in cells.values() for cell in row.values())
    return CorrelationMatrix(rows, cells, unmatched, tuple(notices))
