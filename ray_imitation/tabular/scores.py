"""A score table: row names in the first column, then one column per criterion."""

import re
from pathlib import Path

import pandas as pd

from ray_imitation.tabular.names import name_key
from ray_imitation.tabular.numbers import read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

MAX_ROWS = 10_000
MAX_COLUMNS = 200


def read_scores(path: str | Path) -> pd.DataFrame:
    """A frame of floats indexed by row name; a missing score is NaN."""
    sheet = read_sheet(path)
    first = 1 if _starts_with_row_numbers(sheet) else 0
    criteria = range(first + 1, len(sheet.header))
    if len(sheet.rows) > MAX_ROWS or len(criteria) > MAX_COLUMNS:
        limits = f"{MAX_ROWS:,} rows and {MAX_COLUMNS} criteria"
        raise sheet.error(sheet.header_line, f"a score table may have at most {limits}.")
    if not criteria:
        raise sheet.error(sheet.header_line, "needs a column of row names and one of scores.")
    for at in criteria:
        if not sheet.header[at]:
            raise sheet.error(sheet.header_line, f"column number {at + 1} has no name.")
    names = sheet.filled_column(first, "Every row needs a name.")
    first_lines: dict[str, int] = {}
    for name, line in zip(names, sheet.lines, strict=True):
        if (earlier := first_lines.setdefault(name_key(name), line)) != line:
            raise sheet.error(line, f"the row name '{name}' is also on line {earlier}.")
    columns = [sheet.header[at] for at in criteria]
    return pd.DataFrame(read_numbers(sheet, criteria), index=names, columns=columns, dtype=float)


def _starts_with_row_numbers(sheet: Sheet) -> bool:
    """pandas and R put an unnamed counter before the column of names."""
    return (
        not sheet.header[0]
        and all(row[0].isdecimal() for row in sheet.rows)
        and all(re.search(r"[^\W\deE]", row[1]) for row in sheet.rows)
    )
