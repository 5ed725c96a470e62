"""Which columns of a language file are attributes, and the labels of their values."""

import re
import unicodedata

from ray_imitation.metrics.strings import joined_attributes, printed_lists
from ray_imitation.tabular.names import (
    GROUP_NAME,
    ID_NAME,
    NUMBER,
    listed,
    lookalike_notices,
    name_key,
)
from ray_imitation.tabular.sheet import Sheet

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0*")
_MISSING = {"na", "n/a", "nan", "null", "<na>"}
# In fewer rows, a real attribute may well have no value twice.
_ROWS_TO_SUSPECT = 10


def attribute_positions(
    sheet: Sheet, taken: set[int], separator: str | None, notices: list[str]
) -> list[int]:
    """Every column not `taken`, but for those that only identify the row or the file."""
    others = [at for at in range(len(sheet.header)) if at not in taken]
    values = {at: list({row[at] for row in sheet.rows}) for at in others}
    some_vary = any(len(each) > 1 for each in values.values())
    positions, constant = [], []
    for at in others:
        name, unique = sheet.header[at], len(values[at]) == len(sheet.rows)
        suspect = len(others) > 1 and unique and len(sheet.rows) >= _ROWS_TO_SUSPECT
        if values[at] == [""]:
            notices.append(f"column '{name}' is empty and is left out.")
        elif len(values[at]) == 1 and some_vary:
            constant.append(name)
        elif len(others) > 1 and ID_NAME.fullmatch(name_key(name)) and (unique or not name):
            notices.append(f"column '{name or at + 1}' is taken for a row id and is left out.")
        elif suspect and not _parts(values[at], separator):
            raise sheet.header_error(
                f"column '{name}' differs in every row, as an id does and attributes do not. "
                "Name the attribute columns (--attributes), or remove it. If each cell holds a "
                "whole object, give --attribute-separator."
            )
        else:
            positions.append(at)
            if GROUP_NAME.fullmatch(name_key(name)) and len(values[at]) > 1:
                notices.append(
                    f"column '{name}' counts as an attribute (see --attributes). If it tells "
                    f"languages apart, so that objects recur with other messages, give --by {name}"
                )
    if constant:
        # As an attribute, a remark or a language's name would lower context independence.
        notices.append(f"left out, the same in every row: {listed(constant)} (see --attributes).")
    return positions


def attribute_labels(
    sheet: Sheet, position: int, separator: str | None, notices: list[str]
) -> list[tuple[str, list[str]]]:
    """The name and labels of each attribute in a column: several, if its cells hold objects."""
    name = sheet.header[position]
    cells = sheet.filled_column(position, "Every object needs a value for every attribute.")
    if not (objects := _parts(cells, separator)):
        if mark := joined_attributes(cells):
            notices.append(
                f"in column '{name}', '{cells[0]}' counts as one value. If it is several "
                f"attributes, give --attribute-separator '{mark}'"
            )
        return [(name, _labels(name, cells, sheet.lines, notices))]
    for line, cell, parts in zip(sheet.lines, cells, objects, strict=True):
        if len(parts) != len(objects[0]) or not parts or "" in parts:
            cause = f"'{cell}' in column '{name}' does not hold one value for each attribute."
            raise sheet.error(line, f"{cause} The first row has '{cells[0]}'.")
    if not separator:
        notices.append(f"the lists in column '{name}' count as {len(objects[0])} attribute(s).")
    columns = {f"{name}_{at}": each for at, each in enumerate(zip(*objects, strict=True), 1)}
    return [(key, _labels(key, list(each), sheet.lines, notices)) for key, each in columns.items()]


def label_key(label: str) -> str:
    """Red and red are one value, as are 1 and 1.0, but not A and a."""
    if match := _WHOLE_NUMBER.fullmatch(label):
        return match[1]
    return name_key(label) if len(label) > 1 else unicodedata.normalize("NFKC", label)


def _parts(cells: list[str], separator: str | None) -> list[tuple[str, ...]] | None:
    if lists := printed_lists(cells):
        return lists
    if separator and any(separator in cell for cell in cells):
        return [tuple(map(str.strip, cell.split(separator.strip() or None))) for cell in cells]
    return None


def _labels(name: str, cells: list[str], lines: list[int], notices: list[str]) -> list[str]:
    """One spelling for each value."""
    first: dict[str, str] = {}
    spelling = {cell: first.setdefault(label_key(cell), cell) for cell in dict.fromkeys(cells)}
    if merged := [cell for cell, kept in spelling.items() if cell != kept]:
        kept_as = listed(spelling[cell] for cell in merged)
        notices.append(f"in column '{name}', {listed(merged)} count as {kept_as}.")
    labels = [spelling[cell] for cell in cells]
    notices += lookalike_notices(labels, name)
    if strays := _strays(labels):
        notices.append(
            f"in column '{name}', {listed(strays)} may be missing or mistyped "
            f"(line {lines[labels.index(strays[0])]}), but counts as a value of its own."
        )
    return labels


def _strays(labels: list[str]) -> list[str]:
    """NA and the like, and the odd word in a column of numbers."""
    words = [label for label in labels if not NUMBER.fullmatch(label)]
    rare = 4 * len(words) < len(labels)
    return [word for word in dict.fromkeys(words) if rare or name_key(word) in _MISSING]
