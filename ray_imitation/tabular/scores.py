"""A score table: row names, and a column per criterion. A table of runs may lack the names."""

import re
from pathlib import Path

import pandas as pd

from ray_imitation.errors import InputError
from ray_imitation.tabular.names import GROUP_NAME, ID_NAME, NUMBER, listed, name_key
from ray_imitation.tabular.numbers import holds_only_words, read_numbers
from ray_imitation.tabular.sheet import Sheet, read_sheet

MAX_ROWS = 10_000
MAX_COLUMNS = 200

# Not e, which a number may hold.
_LETTER = re.compile(r"[^\W\deE]")


def read_scores(
    path: str | Path, encoding: str | None = None, row_names: str | None = None, alone: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """A frame of floats indexed by row name, NaN where a score is missing; and notices.

    The names are in the column `row_names`, or else the first. A table that is read `alone`, to be
    matched with no other, needs none.
    """
    sheet = read_sheet(path, [row_names] if row_names else [], encoding)
    start = 1 if _starts_with_row_numbers(sheet) else 0
    names_at = sheet.position(row_names) if row_names else start
    cells, title = [row[names_at] for row in sheet.rows], name_key(sheet.header[names_at])
    numeric = 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
    counts = ID_NAME.fullmatch(title) or GROUP_NAME.fullmatch(title)
    repeated, optional = _repeated_name(sheet, cells), alone and not row_names
    notices = []
    if unnamed := optional and bool(repeated or "" in cells):
        names = [f"line {line}" for line in sheet.lines]
        notices.append("the first column does not name each row, so rows go by their line.")
    elif repeated:
        raise repeated
    else:
        names = sheet.filled_column(names_at, "Every row needs a name.")
    skipped = set() if optional and numeric and title and (unnamed or not counts) else {names_at}
    if numeric and skipped and title and not row_names:
        notices.append(f"column '{title}' is taken for the rows' names, and not for scores.")
    others = [at for at in range(start, len(sheet.header)) if at not in skipped]
    remarks = [at for at in others if holds_only_words(sheet, at)]
    if remarks and numeric and not (alone or row_names):
        cause = f"the first column holds numbers and '{sheet.header[remarks[0]]}' holds words."
        raise sheet.header_error(f"{cause} Put the row names first, or give --row-names.")
    if remarks:
        left_out = listed(sheet.header[at] or at + 1 for at in remarks)
        notices.append(f"left out, columns without numbers: {left_out}.")
    frame = _frame(sheet, names, [at for at in others if at not in remarks])
    return frame, [*sheet.notices, *(f"{path}: {notice}" for notice in notices)]


def _frame(sheet: Sheet, names: list[str], criteria: list[int]) -> pd.DataFrame:
    if len(sheet.rows) > MAX_ROWS or len(criteria) > MAX_COLUMNS:
        limits = f"{MAX_ROWS:,} rows and {MAX_COLUMNS} criteria"
        raise sheet.header_error(f"a score table may have at most {limits}.")
    if not criteria:
        raise sheet.header_error("needs a column of row names and one of scores.")
    for at in criteria:
        if not sheet.header[at]:
            raise sheet.header_error(f"column number {at + 1} has no name.")
    columns = [sheet.header[at] for at in criteria]
    return pd.DataFrame(read_numbers(sheet, criteria), index=names, columns=columns, dtype=float)


def _repeated_name(sheet: Sheet, names: list[str]) -> InputError | None:
    first_lines: dict[str, int] = {}
    for name, line in zip(names, sheet.lines, strict=True):
        if name and (earlier := first_lines.setdefault(name_key(name), line)) != line:
            advice = "Tables are matched by a column that names each row (--row-names)."
            return sheet.error(line, f"the row name '{name}' is also on line {earlier}. {advice}")
    return None


def _starts_with_row_numbers(sheet: Sheet) -> bool:
    """pandas and R put an unnamed counter before the column of names."""
    return (
        not sheet.header[0]
        and all(row[0].isdecimal() for row in sheet.rows)
        and all(_LETTER.search(row[1]) for row in sheet.rows)
    )
