"""A score table: row names in the first column, then one column per criterion."""

import re
from pathlib import Path

import pandas as pd

from ray_imitation.tabular.names import listed, name_key
from ray_imitation.tabular.numbers import holds_only_words, read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

MAX_ROWS = 10_000
MAX_COLUMNS = 200

# Not e, which a number may hold.
_LETTER = re.compile(r"[^\W\deE]")


def read_scores(path: str | Path) -> tuple[pd.DataFrame, list[str]]:
    """A frame of floats indexed by row name, NaN where a score is missing; and notices."""
    sheet = read_sheet(path)
    first = 1 if _starts_with_row_numbers(sheet) else 0
    others = range(first + 1, len(sheet.header))
    remarks = [at for at in others if holds_only_words(sheet, at)]
    criteria = [at for at in others if at not in remarks]
    if remarks and not any(_LETTER.search(row[first]) for row in sheet.rows):
        cause = f"the first column holds numbers and '{sheet.header[remarks[0]]}' holds words."
        raise sheet.header_error(f"{cause} Put the row names first.")
    if len(sheet.rows) > MAX_ROWS or len(criteria) > MAX_COLUMNS:
        limits = f"{MAX_ROWS:,} rows and {MAX_COLUMNS} criteria"
        raise sheet.header_error(f"a score table may have at most {limits}.")
    if not criteria:
        raise sheet.header_error("needs a column of row names and one of scores.")
    for at in criteria:
        if not sheet.header[at]:
            raise sheet.header_error(f"column number {at + 1} has no name.")
    names = sheet.filled_column(first, "Every row needs a name.")
    first_lines: dict[str, int] = {}
    for name, line in zip(names, sheet.lines, strict=True):
        if (earlier := first_lines.setdefault(name_key(name), line)) != line:
            raise sheet.error(line, f"the row name '{name}' is also on line {earlier}.")
    columns = [sheet.header[at] for at in criteria]
    frame = pd.DataFrame(read_numbers(sheet, criteria), index=names, columns=columns, dtype=float)
    left_out = listed(sheet.header[at] or at + 1 for at in remarks)
    return frame, [f"{path}: left out, columns without numbers: {left_out}."] if remarks else []


def _starts_with_row_numbers(sheet: Sheet) -> bool:
    """pandas and R put an unnamed counter before the column of names."""
    return (
        not sheet.header[0]
        and all(row[0].isdecimal() for row in sheet.rows)
        and all(_LETTER.search(row[1]) for row in sheet.rows)
    )
